import { Textarea } from '@mantine/core';
import type { ReactNode } from 'react';
import type { Draft } from '../../shared/drafts.ts';
import { call } from '../app/api.ts';
import { linesOf, type Fields } from '../common/fields.ts';
import { OPTIONS } from '../common/option-names.ts';
import { LocationInput, settledLocation } from '../connections/LocationInput.tsx';

export function TargetFields({ text }: Pick<Fields<Draft>, 'text'>): ReactNode {
  return (
    <>
      <LocationInput
        label="Target"
        description="The content's new home. Nothing is ingested there until you have seen a preview."
        {...text('target')}
      />
      <Textarea
        label={`${OPTIONS.map} (optional)`}
        description="One a line, like /content/dam=/assets. Left empty, the target keeps any that it had."
        rows={2}
        {...text('map')}
      />
    </>
  );
}

/** The part of a request that names the set and its target. */
export function setAndTarget({ name, target, map }: Draft): {
  name: string;
  target: string;
  map: string[] | undefined;
} {
  return { name, target, map: map.trim() === '' ? undefined : linesOf(map) };
}

export async function checkedTarget(draft: Draft): Promise<string> {
  const target = await settledLocation('target', draft.target);
  await call('sets.checkTarget', setAndTarget({ ...draft, target }));
  return target;
}
