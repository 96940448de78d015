import { Button, Checkbox, Text } from '@mantine/core';

import { useNavigate } from '@tanstack/react-router';
import { useState, type ReactNode } from 'react';

import { call } from '../app/api.ts';
import { useAction } from '../app/queries.ts';
import { fieldsOf, useValues } from '../common/fields.ts';
import { Form, type Submission } from '../common/Form.tsx';
import { OPTIONS } from '../common/option-names.ts';
import { OverwriteSwitch } from './OverwriteSwitch.tsx';

interface Props {
  name: string;
  onClose: () => void;
}

/** Starts a run, or its preview, and shows it. */
function useStart(start: (dryRun: boolean) => Promise<{ run: string }>): {
  action: Submission;
  preview: ReactNode;
} {
  const navigate = useNavigate();
  const action = useAction(start, (params) => void navigate({ to: '/runs/$run', params }));
  return {
    action: { ...action, mutate: () => action.mutate(false) },
    preview: (
      <Button variant="default" onClick={() => action.mutate(true)}>
        Preview
      </Button>
    ),
  };
}

export function ExtractForm({ name, onClose }: Props): ReactNode {
  const [overwriteStaging, setOverwrite] = useState(false);
  const { action } = useStart(() =>
    call('runs.start', { kind: 'extract', name, overwriteStaging }),
  );
  return (
    <Form action={action} submit="Start extraction" onCancel={onClose}>
      <Text>Copies the set into its staging container. The source is never written to.</Text>
      <OverwriteSwitch name={name} checked={overwriteStaging} onChange={setOverwrite} />
    </Form>
  );
}

export function UndoForm({ name, target, onClose }: Props & { target: string }): ReactNode {
  const [options, change] = useValues({ overwrite: false });
  const { action, preview } = useStart((dryRun) =>
    call('runs.start', {
      kind: 'ingest',
      name,
      target,
      undo: 'last',
      dryRun,
      maxDeletions: 0,
      ...options,
    }),
  );
  return (
    <Form action={action} submit="Undo" destructive onCancel={onClose} aside={preview}>
      <Text>
        Restores {target} to how it was before the last ingestion. An undo cannot itself be undone.
      </Text>
      <Checkbox label={OPTIONS.overwrite} {...fieldsOf(options, change).toggle('overwrite')} />
    </Form>
  );
}

export function PruneForm({ name, onClose }: Props): ReactNode {
  const [options, change] = useValues({ kept: false });
  const { action, preview } = useStart((dryRun) =>
    call('sets.prune', { name, dryRun, ...options }),
  );
  return (
    <Form action={action} submit="Prune" destructive onCancel={onClose} aside={preview}>
      <Text>Removes the blobs that no set in the staging container needs any more.</Text>
      <Checkbox
        label="Also remove the copies kept for undo"
        description="Past ingestions can then no longer be undone."
        {...fieldsOf(options, change).toggle('kept')}
      />
    </Form>
  );
}
