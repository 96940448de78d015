import { Button, Group, Progress, Stack, Text, Title } from '@mantine/core';
import { useMutation, useQuery } from '@tanstack/react-query';
import { useParams } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { fractionDone, type RunReport } from '../../shared/runs.ts';
import { countOf, formatBytes, formatNumber, phaseNames } from '../../shared/wording.ts';
import { call, POLL } from '../app/api.ts';
import { FindingAlert } from '../common/FindingAlert.tsx';
import { Loaded } from '../common/Loaded.tsx';
import { TextLink } from '../common/TextLink.tsx';
import { useSets } from '../sets/useSets.ts';
import { RunCounts } from './RunCounts.tsx';
import { StatusBadge, statusColours } from './StatusBadge.tsx';

export function RunPage(): ReactNode {
  const { run } = useParams({ from: '/runs/$run' });
  const query = useQuery({
    queryKey: ['run', run],
    queryFn: () => call('runs.show', { run }),
    refetchInterval: ({ state }) => state.data?.status === 'running' && POLL.run,
  });
  return <Loaded query={query}>{(report) => <RunDetails report={report} />}</Loaded>;
}

function RunDetails({ report }: { report: RunReport }): ReactNode {
  const { run, status, phase, findings, findingCount } = report;

  const stop = useMutation({ mutationFn: () => call('runs.stop', { run }) });
  const set = useSets().data?.sets.find(({ name }) => name === report.set);
  const running = status === 'running';
  return (
    <Stack>
      {set && (
        <TextLink to="/sets/$id" params={{ id: set.id }}>
          ← {set.name}
        </TextLink>
      )}
      <Group justify="space-between" wrap="nowrap">
        <Group>
          <Title order={1} size="h2" style={{ overflowWrap: 'anywhere' }}>
            {report.title}
            {report.dryRun && ' (dry run)'}
          </Title>
          <div role="status" aria-label="Status">
            <StatusBadge status={status} />
          </div>
        </Group>
        {running && (
          <Button
            variant="default"
            miw="max-content"
            loading={stop.isPending || stop.isSuccess}
            onClick={() => {
              stop.mutate();
            }}
          >
            Stop
          </Button>
        )}
      </Group>
      <Progress
        aria-label="Progress"
        size="lg"
        color={statusColours[status]}
        animated={running}
        value={phase === 'done' ? 100 : Math.floor(fractionDone(report) * 100)}
      />
      <Text size="sm">{activityOf(report)}</Text>
      {stop.error && <FindingAlert finding={stop.error.finding} />}
      {findings.slice(0, 1).map((finding) => (
        <FindingAlert key={finding.code} finding={finding} />
      ))}
      <RunCounts report={report} />
      {findings.length > 1 && (
        <Title order={2} size="h5">
          {countOf(findingCount - 1, 'more finding')}
        </Title>
      )}
      {findings.slice(1).map((finding, index) => (
        <FindingAlert key={index} finding={finding} />
      ))}
      <Text size="sm" c="dimmed">
        {findingCount > findings.length && `All findings: crossdock runs ${run} --findings. `}
        Full log: crossdock logs {run}
      </Text>
    </Stack>
  );
}

function activityOf({ status, phase, work, traffic }: RunReport): string {
  const read = `${formatNumber(work.itemsDone)} of ${formatNumber(work.items)} read (${formatBytes(work.bytesDone)} of ${formatBytes(work.bytes)})`;
  const retries = traffic.retries > 0 ? `, ${countOf(traffic.retries, 'request')} retried` : '';
  const stage =
    status === 'running' || phase === 'done'
      ? phaseNames[phase]
      : `Ended while ${phaseNames[phase].toLowerCase()}`;
  if (work.listed === 0)
    return status === 'running' || phase === 'done' ? stage : 'Nothing was read.';
  return `${stage}: ${countOf(work.listed, 'item')} found, ${work.items === 0 ? 'none to read' : read}${retries}`;
}
