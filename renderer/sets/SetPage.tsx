import { Group, Stack, Table, Text, Title } from '@mantine/core';
import { useParams, useRouterState } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { Finding } from '../../shared/findings.ts';
import type { SetView } from '../../shared/sets.ts';
import { FindingAlert } from '../common/FindingAlert.tsx';
import { Loaded } from '../common/Loaded.tsx';
import { RunHistory } from '../runs/RunHistory.tsx';
import { ExtractButton } from './ExtractButton.tsx';
import { useSets } from './useSets.ts';

declare module '@tanstack/react-router' {
  interface HistoryState {
    /** What saving the set had to say. */
    findings?: Finding[];
  }
}

export function SetPage(): ReactNode {
  const { id } = useParams({ from: '/sets/$id' });
  return (
    <Loaded query={useSets()}>
      {({ sets }) => {
        const set = sets.find((each) => each.id === id);
        return set ? <SetDetails set={set} /> : <Text>This set has been deleted.</Text>;
      }}
    </Loaded>
  );
}

function SetDetails({ set }: { set: SetView }): ReactNode {
  const findings = useRouterState({ select: ({ location }) => location.state.findings });
  const facts = {
    Source: set.source,
    'Staging container': set.staging,
    Paths: set.paths.join('\n'),
    Exclusions: set.exclude.join('\n') || 'None',
  };
  return (
    <Stack style={{ overflowWrap: 'anywhere' }}>
      <Group justify="space-between" wrap="nowrap">
        <Title order={1} size="h2">
          {set.name}
        </Title>
        <ExtractButton set={set} variant="filled" />
      </Group>
      {findings?.map((finding) => (
        <FindingAlert key={finding.code} finding={finding} />
      ))}
      <Table variant="vertical" withTableBorder>
        <Table.Tbody>
          {Object.entries(facts).map(([name, value]) => (
            <Table.Tr key={name}>
              <Table.Th w={170}>{name}</Table.Th>
              <Table.Td style={{ whiteSpace: 'pre-wrap' }}>{value}</Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
      <Title order={2} size="h4" mt="sm">
        Runs
      </Title>
      <RunHistory set={set.name} />
    </Stack>
  );
}
