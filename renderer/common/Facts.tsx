import { Table } from '@mantine/core';
import type { ReactNode } from 'react';

/** A fact with no value is left out. */
export function Facts({ facts }: { facts: Record<string, string | undefined> }): ReactNode {
  return (
    <Table variant="vertical" layout="fixed" withTableBorder>
      <Table.Tbody>
        {Object.entries(facts)
          .filter(([, value]) => value)
          .map(([name, value]) => (
            <Table.Tr key={name}>
              <Table.Th w={170} scope="row">
                {name}
              </Table.Th>
              <Table.Td style={{ whiteSpace: 'pre-wrap' }}>{value}</Table.Td>
            </Table.Tr>
          ))}
      </Table.Tbody>
    </Table>
  );
}
