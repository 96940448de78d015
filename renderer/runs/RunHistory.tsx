import { Table, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { formatBytes, formatNumber, kindNames } from '../../shared/wording.ts';
import { call, POLL } from '../app/api.ts';
import { Loaded } from '../common/Loaded.tsx';
import { TextLink } from '../common/TextLink.tsx';
import { StatusBadge } from './StatusBadge.tsx';

export function RunHistory({ set }: { set: string }): ReactNode {
  const query = useQuery({
    queryKey: ['runs', set],
    queryFn: () => call('runs.list', { set }),
    refetchInterval: POLL.list,
  });
  return (
    <Loaded query={query}>
      {({ runs }) =>
        runs.length === 0 ? (
          <Text c="dimmed">This set has not been extracted on this machine yet.</Text>
        ) : (
          <Table>
            <Table.Thead>
              <Table.Tr>
                <Table.Th>Started</Table.Th>
                <Table.Th>Work</Table.Th>
                <Table.Th>Status</Table.Th>
                <Table.Th ta="right">Blobs copied</Table.Th>
                <Table.Th ta="right">Size</Table.Th>
              </Table.Tr>
            </Table.Thead>
            <Table.Tbody>
              {runs.map(({ run, kind, dryRun, startedAt, status, blobs }) => (
                <Table.Tr key={run}>
                  <Table.Td>
                    <TextLink to="/runs/$run" params={{ run }}>
                      {new Date(startedAt).toLocaleString()}
                    </TextLink>
                  </Table.Td>
                  <Table.Td>
                    {kindNames[kind]}
                    {dryRun && ' (dry run)'}
                  </Table.Td>
                  <Table.Td>
                    {' '}
                    <StatusBadge status={status} />
                  </Table.Td>
                  <Table.Td ta="right">{formatNumber(blobs.copied)}</Table.Td>
                  <Table.Td ta="right">{formatBytes(blobs.bytes)}</Table.Td>
                </Table.Tr>
              ))}
            </Table.Tbody>
          </Table>
        )
      }
    </Loaded>
  );
}
