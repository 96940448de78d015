import { Radio, SimpleGrid } from '@mantine/core';
import type { ReactNode } from 'react';
import type { TextField } from './fields.ts';

type Props = Pick<TextField, 'value' | 'onChange'> & {
  choices: Record<string, [label: string, description: string]>;
} & ({ label: string } | { 'aria-label': string });

/** A few alternatives, side by side. */
export function Choices({ choices, ...group }: Props): ReactNode {
  const entries = Object.entries(choices);
  return (
    <Radio.Group {...group}>
      <SimpleGrid cols={entries.length} spacing="xs" mt={'label' in group ? 6 : 0}>
        {entries.map(([value, [label, description]]) => (
          <Radio key={value} value={value} label={label} description={description} />
        ))}
      </SimpleGrid>
    </Radio.Group>
  );
}
