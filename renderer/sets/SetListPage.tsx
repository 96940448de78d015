import { Button, Group, Paper, Stack, Table, Text, Title } from '@mantine/core';
import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { SetView } from '../../shared/sets.ts';
import { Loaded } from '../common/Loaded.tsx';
import { TextLink } from '../common/TextLink.tsx';
import { StatusBadge } from '../runs/StatusBadge.tsx';
import { ExtractButton } from './ExtractButton.tsx';
import { useSets } from './useSets.ts';

export function SetListPage(): ReactNode {
  return (
    <Stack>
      <Group justify="space-between">
        <Title order={1} size="h2">
          Migration sets
        </Title>
        <Button component={Link} to="/new-set">
          New migration set
        </Button>
      </Group>
      <Loaded query={useSets()}>
        {({ sets }) => (sets.length === 0 ? <NoSets /> : <SetTable sets={sets} />)}
      </Loaded>
    </Stack>
  );
}

function NoSets(): ReactNode {
  return (
    <Paper withBorder p="xl" ta="center">
      <Text fw={600}>No migration sets yet</Text>
      <Text c="dimmed">
        A set names the content to move, and the staging container that it goes through.
      </Text>
    </Paper>
  );
}

function SetTable({ sets }: { sets: SetView[] }): ReactNode {
  return (
    <Table verticalSpacing="sm" layout="fixed" style={{ overflowWrap: 'anywhere' }}>
      <Table.Thead>
        <Table.Tr>
          <Table.Th w="20%">Name</Table.Th>
          <Table.Th>Source</Table.Th>
          <Table.Th>Staging</Table.Th>
          <Table.Th w={120}>Last run</Table.Th>
          <Table.Th w={130}>Action</Table.Th>
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {sets.map((set) => (
          <Table.Tr key={set.id}>
            <Table.Td>
              <TextLink to="/sets/$id" params={{ id: set.id }}>
                {set.name}
              </TextLink>
            </Table.Td>
            <Table.Td>{set.source}</Table.Td>
            <Table.Td>{set.staging}</Table.Td>
            <Table.Td>
              {set.lastRun ? <StatusBadge status={set.lastRun.status} /> : 'None'}
            </Table.Td>
            <Table.Td>
              <ExtractButton set={set} variant="default" />
            </Table.Td>
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}
