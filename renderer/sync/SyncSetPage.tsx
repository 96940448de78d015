import { Button, Group, NativeSelect, Text } from '@mantine/core';
import { useNavigate, useParams } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import {
  MODES,
  recordName,
  type Mode,
  type SyncRequest,
  type SyncSetStatus,
  type SyncSetView,
} from '../../shared/sync.ts';
import { countOf, formatNumber, printable } from '../../shared/wording.ts';
import { call, POLL } from '../app/api.ts';
import { useAction, useAnswer, useLive } from '../app/queries.ts';
import { DialogButton } from '../common/DialogButton.tsx';
import { FindingAlert } from '../common/FindingAlert.tsx';
import { Grid } from '../common/Grid.tsx';
import { Loaded } from '../common/Loaded.tsx';
import { Page } from '../common/Page.tsx';
import { Section } from '../common/Section.tsx';
import { DeleteButton } from '../live/DeleteButton.tsx';
import { StateBadge, STATUS_POLL } from '../live/StateBadge.tsx';
import { Counts } from '../runs/Counts.tsx';
import { FindingList } from '../runs/Findings.tsx';
import { RunHistory } from '../runs/RunHistory.tsx';
import { useRun } from '../runs/useRun.ts';
import { Drift } from './SyncCounts.tsx';
import { EditForm, SIDE_NAMES } from './SyncSetForms.tsx';

const RUNS_SHOWN = 8;
const ROWS_SHOWN = 10;

type Start = (request: Omit<SyncRequest, 'name'>) => void;

export function SyncSetPage(): ReactNode {
  const { name } = useParams({ from: '/sync/$name' });
  return (
    <Loaded query={useLive('sync.list', {})}>
      {({ sets }) => {
        const view = sets.find((each) => each.name === name);
        return view ? <SyncSet view={view} /> : <Page title="There is no such sync set" />;
      }}
    </Loaded>
  );
}

function SyncSet({ view }: { view: SyncSetView }): ReactNode {
  const { name, listen } = view;
  const navigate = useNavigate();
  const query = useAnswer('sync.status', { name }, STATUS_POLL);
  const runs = useAnswer('sync.runs', { name }, { refetchInterval: 2 * POLL.run }).data?.runs ?? [];
  const last = runs.find(({ sync }) => sync?.action === 'run');
  const serving = last?.status === 'running' ? last : undefined;
  const failure =
    useRun(last === runs[0] && last?.status === 'failed' ? last.run : undefined).data?.findings ??
    [];
  const start = useAction(async (request: Omit<SyncRequest, 'name'>) => {
    const { run } = await call('runs.start', { kind: 'sync', name, ...request });
    if (request.action !== 'run') await navigate({ to: '/runs/$run', params: { run } });
  });
  const stop = useAction(() => call('runs.stop', { run: serving?.run ?? '' }));
  const actions = (
    <>
      {(listen.source ?? listen.target) !== null && (
        <Button
          variant={serving ? 'default' : 'filled'}
          onClick={() => (serving ? stop.mutate() : start.mutate({ action: 'run' }))}
        >
          {serving ? 'Stop' : 'Run'}
        </Button>
      )}
      <Button variant="default" onClick={() => start.mutate({ action: 'verify' })}>
        Verify
      </Button>
    </>
  );
  return (
    <Page title={name} intro={`Between ${view.source} and ${view.target}`} actions={actions}>
      <Group justify="space-between" gap="xs">
        <Group gap="xs" role="status" aria-label="State">
          {query.data && <StateBadge state={query.data.state} />}
          <Text>
            {query.data?.proxies
              .flatMap(({ listening }) =>
                Object.entries(listening).map((each) => each.join(' at ')),
              )
              .join(', ')}
          </Text>
        </Group>
        <Group gap="xs">
          <Button size="xs" variant="default" onClick={() => start.mutate({ action: 'check' })}>
            Check
          </Button>
          <DialogButton label="Edit…" title={`Edit ${name}`} size="xs">
            {(close) => <EditForm view={view} onClose={close} />}
          </DialogButton>
          <DeleteButton kind="sync" name={name} force={query.isError}>
            Crossdock forgets this sync set{view.store === null && ', with its map of ids'}. It
            touches neither application.
          </DeleteButton>
        </Group>
      </Group>
      {start.error && <FindingAlert finding={start.error.finding} />}
      <FindingList findings={[...(query.data?.findings ?? []), ...failure]} />
      <Loaded query={query}>{(status) => <Standing status={status} start={start.mutate} />}</Loaded>
      <Section title="Runs">
        <RunHistory runs={runs.slice(0, RUNS_SHOWN)} />
      </Section>
    </Page>
  );
}

function Standing({ status, start }: { status: SyncSetStatus; start: Start }): ReactNode {
  const {
    backlog,
    lagSeconds,
    conflicts,
    latestConflicts,
    deadLetters,
    firstDeadLetters,
    comparison,
    findings,
  } = status;
  return (
    <>
      <Counts
        title="At a glance"
        values={{
          'waiting for the target': backlog.target,
          'waiting for the source': backlog.source,
          'on demand': backlog.onDemand,
          lag: `${formatNumber(lagSeconds)} s`,
          'fields in conflict': conflicts,
          'dead letters': deadLetters,
        }}
      />
      {deadLetters > 0 && (
        <Section title={countOf(deadLetters, 'dead letter')}>
          <Grid
            label="Dead letters"
            rows={firstDeadLetters.slice(0, ROWS_SHOWN)}
            columns={[
              { name: 'Record', width: 260, cell: (each) => printable(recordName(each)) },
              { name: 'Reason', cell: ({ reason }) => printable(reason) },
            ]}
          />
          <Group>
            <Button size="xs" variant="default" onClick={() => start({ action: 'retry' })}>
              Retry
            </Button>
          </Group>
        </Section>
      )}
      {comparison && (
        <Drift
          title={`Compared at ${new Date(comparison.at).toLocaleString('en')}`}
          comparison={comparison}
        />
      )}
      {findings.some(({ code }) => code === 'drift-found') && (
        <Group gap="xs">
          {(['source', 'target'] as const).map((prefer) => (
            <Button
              key={prefer}
              size="xs"
              variant="default"
              onClick={() => start({ action: 'verify', repair: true, prefer })}
            >
              Repair, preferring the {prefer}
            </Button>
          ))}
        </Group>
      )}
      {latestConflicts.length > 0 && (
        <Section title="Latest conflicts">
          <Grid
            label="Conflicts"
            rows={latestConflicts.slice(0, ROWS_SHOWN)}
            columns={[
              { name: 'Record', cell: (each) => printable(recordName(each)) },
              { name: 'Field', width: 200, cell: ({ field }) => printable(field) },
              { name: 'Winner', width: 100, right: true, cell: ({ winner }) => SIDE_NAMES[winner] },
            ]}
          />
        </Section>
      )}
      <Endpoints status={status} />
    </>
  );
}

function Endpoints({ status: { name, endpoints } }: { status: SyncSetStatus }): ReactNode {
  const change = useAction((given: { endpoint: string; mode: Mode }) =>
    call('sync.mode', { name, ...given }),
  );
  return (
    <Section title={countOf(endpoints.length, 'endpoint')}>
      {change.error && <FindingAlert finding={change.error.finding} />}
      <Grid
        label="Endpoints"
        rows={endpoints}
        keyOf={({ id }) => id}
        columns={[
          { name: 'Entity', width: 160, cell: ({ entity }) => entity },
          { name: 'Endpoint', cell: ({ id }) => id },
          {
            name: 'Mode',
            width: 270,
            cell: ({ id, mode }) => (
              <NativeSelect
                aria-label={`Mode of ${id}`}
                size="xs"
                data={Object.entries(MODES).map(([value, label]) => ({ value, label }))}
                value={mode}
                onChange={(event) =>
                  change.mutate({ endpoint: id, mode: event.currentTarget.value as Mode })
                }
              />
            ),
          },
        ]}
      />
    </Section>
  );
}
