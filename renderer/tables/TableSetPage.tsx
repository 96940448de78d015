import { Button, Group, Text } from '@mantine/core';
import { useNavigate, useParams } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { RunSummary } from '../../shared/runs.ts';
import {
  isUnderWay,
  tableStates,
  type TableRequest,
  mostUrgentFirst,
  type TableSetStatus,
  type TableSetView,
} from '../../shared/tables.ts';
import { countOf, formatBytes, formatNumber, phaseNames, printable } from '../../shared/wording.ts';
import { call, POLL } from '../app/api.ts';
import { useAction, useAnswer, useLive } from '../app/queries.ts';
import { Confirmation } from '../common/Confirmation.tsx';
import { DialogButton } from '../common/DialogButton.tsx';
import { FindingAlert } from '../common/FindingAlert.tsx';
import { Grid } from '../common/Grid.tsx';
import { Loaded } from '../common/Loaded.tsx';
import { OPTIONS } from '../common/option-names.ts';
import { Page } from '../common/Page.tsx';
import { Section } from '../common/Section.tsx';
import { DeleteButton } from '../live/DeleteButton.tsx';
import { StateBadge, STATUS_POLL } from '../live/StateBadge.tsx';
import { FindingList } from '../runs/Findings.tsx';
import { RunHistory } from '../runs/RunHistory.tsx';
import { useRun } from '../runs/useRun.ts';
import { Glance } from './TableCounts.tsx';
import { CutoverForm, EditForm, LoadForm } from './TableSetForms.tsx';

const TABLES_SHOWN = 200;
const RUNS_SHOWN = 8;

type Start = (request: Omit<TableRequest, 'name'>) => void;

export function TableSetPage(): ReactNode {
  const { name } = useParams({ from: '/tables/$name' });
  return (
    <Loaded query={useLive('tables.list', {})}>
      {({ sets }) => {
        const view = sets.find((each) => each.name === name);
        return view ? <TableSet view={view} /> : <Page title="There is no such table set" />;
      }}
    </Loaded>
  );
}

function TableSet({ view }: { view: TableSetView }): ReactNode {
  const { name } = view;
  const navigate = useNavigate();
  const query = useAnswer('tables.status', { name }, STATUS_POLL);
  const runs =
    useAnswer('tables.runs', { name }, { refetchInterval: 2 * POLL.run }).data?.runs ?? [];
  const last = runs.find(({ tables }) => tables?.action === 'run');
  const following = last?.status === 'running' ? last : undefined;
  const report = useRun(last?.run).data;
  const show = (run: string): void => void navigate({ to: '/runs/$run', params: { run } });
  const start = useAction(async (request: Omit<TableRequest, 'name'>) => {
    const { run } = await call('runs.start', { kind: 'tables', name, ...request });
    if (request.action !== 'run') show(run);
  });
  const stop = useAction(() => call('runs.stop', { run: following?.run ?? '' }));
  const { state, findings: standing = [] } = query.data ?? {};
  const isOpen = state !== undefined && state !== 'cut-over';
  const isCopied = isOpen && state !== 'new' && state !== 'copying';
  // What the databases say now goes before what the last run said of the same thing.
  const ofRun = ((isOpen && last === runs[0]) || following ? (report?.findings ?? []) : []).filter(
    ({ code, severity }) =>
      severity !== 'info' &&
      code !== 'interrupted' &&
      code !== 'rows-set-aside' &&
      !standing.some((each) => each.code === code),
  );
  const findings = [...standing, ...ofRun].sort(
    (a, b) => Number(b.severity === 'error') - Number(a.severity === 'error'),
  );
  const recopy = findings.some(({ code }) => code === 'schema-changed' || code === 'position-lost');

  const actions = isOpen && (
    <>
      {following ? (
        <Button variant="default" onClick={() => stop.mutate()}>
          Stop
        </Button>
      ) : (
        <Button
          variant={isCopied && !recopy ? 'default' : 'filled'}
          loading={start.isPending}
          onClick={() => start.mutate({ action: 'run', recopy })}
        >
          {recopy ? OPTIONS.recopy : 'Run'}
        </Button>
      )}
      <Button
        variant="default"
        disabled={!isCopied}
        onClick={() => start.mutate({ action: 'verify' })}
      >
        Verify
      </Button>
      <DialogButton
        label="Cut over…"
        title={`Cut over ${name}`}
        variant={isCopied && !recopy ? 'filled' : 'default'}
        disabled={!isCopied}
      >
        {(close) => <CutoverForm view={view} onStarted={show} onClose={close} />}
      </DialogButton>
    </>
  );
  return (
    <Page title={name} intro={`From ${view.source} to ${view.target}`} actions={actions}>
      <Group justify="space-between" gap="xs">
        <Group gap="xs" role="status" aria-label="State">
          {query.data && <StateBadge state={query.data.state} />}
          <Text>{activityOf(query.data, following)}</Text>
        </Group>
        <Upkeep view={view} status={query.data} start={start.mutate} />
      </Group>
      {start.error && <FindingAlert finding={start.error.finding} />}
      {following?.tables && <Glance progress={following.tables} />}
      <FindingList findings={findings} />
      <Loaded query={query}>{(status) => <Tables status={status} start={start.mutate} />}</Loaded>
      <Section title="Runs">
        <RunHistory runs={runs.slice(0, RUNS_SHOWN)} />
      </Section>
    </Page>
  );
}

function activityOf(status: TableSetStatus | undefined, following: RunSummary | undefined): string {
  if (following) return following.paused ? 'The run is paused.' : phaseNames[following.phase];
  return status?.retention
    ? `The source keeps ${formatBytes(status.retention.bytes)} of log for it.`
    : '';
}

function Upkeep({
  view,
  status,
  start,
}: {
  view: TableSetView;
  status: TableSetStatus | undefined;
  start: Start;
}): ReactNode {
  const { name } = view;
  const navigate = useNavigate();
  const abandon = async (): Promise<void> => {
    const { run } = await call('runs.start', { kind: 'tables', name, action: 'abandon' });
    await navigate({ to: '/runs/$run', params: { run } });
  };
  const isIdle = status !== undefined && !isUnderWay(status);
  return (
    <Group gap="xs">
      <Button size="xs" variant="default" onClick={() => start({ action: 'check' })}>
        Check
      </Button>
      <DialogButton label="Lanes and rate…" title="Lanes and rate" size="xs">
        {(close) => <LoadForm of={view} onClose={close} />}
      </DialogButton>
      <DialogButton label="Edit…" title={`Edit ${name}`} size="xs">
        {(close) => <EditForm view={view} onClose={close} />}
      </DialogButton>
      {!isIdle && (
        <DialogButton label="Abandon…" title={`Abandon ${name}`} size="xs">
          {(close) => (
            <Confirmation submit="Abandon" act={abandon} onClose={close}>
              The source lets go of its log, and the progress is forgotten. The tables in the target
              stay. To go on later, every table must be read again.
            </Confirmation>
          )}
        </DialogButton>
      )}
      {(isIdle || !status) && (
        <DeleteButton kind="tables" name={name} force={!isIdle}>
          Crossdock forgets this table set, and touches no database.
          {!isIdle &&
            ' Its state is not known. If it has started, abandon it first, or a PostgreSQL source goes on keeping its log.'}
        </DeleteButton>
      )}
    </Group>
  );
}

function Tables({
  status: { name, tables },
  start,
}: {
  status: TableSetStatus;
  start: Start;
}): ReactNode {
  const held = tables.reduce((sum, { setAside }) => sum + setAside, 0);
  const urgent = mostUrgentFirst(tables);
  if (tables.length === 0) return null;
  return (
    <>
      {held > 0 && <SetAside key={held} name={name} count={held} start={start} />}
      <Section title={countOf(tables.length, 'table')}>
        <Grid
          label="Tables"
          rows={urgent.slice(0, TABLES_SHOWN)}
          columns={[
            { name: 'Source', cell: ({ source }) => printable(source) },
            { name: 'Target', cell: ({ target }) => printable(target) },
            {
              name: 'Set aside',
              width: 100,
              right: true,
              cell: ({ setAside }) => (setAside > 0 ? formatNumber(setAside) : ''),
            },
            { name: 'State', width: 130, right: true, cell: ({ state }) => tableStates[state] },
          ]}
        />
        {tables.length > TABLES_SHOWN && (
          <Text c="dimmed">And {countOf(tables.length - TABLES_SHOWN, 'more table')}.</Text>
        )}
      </Section>
    </>
  );
}

function SetAside({
  name,
  count,
  start,
}: {
  name: string;
  count: number;
  start: Start;
}): ReactNode {
  const rows = useAnswer('tables.setAside', { name }, { gcTime: 0 }).data?.rows ?? [];
  return (
    <Section title={`${countOf(count, 'row')} set aside`}>
      <Group justify="space-between" wrap="nowrap">
        <Text c="dimmed">
          The target refused these. Correct the rows, the target or the mapping, as the cutover
          waits for them.
        </Text>
        <Button size="xs" variant="default" flex="none" onClick={() => start({ action: 'retry' })}>
          Retry
        </Button>
      </Group>
      <div
        role="group"
        aria-label="Refused rows"
        tabIndex={0}
        style={{ maxHeight: 220, overflowY: 'auto' }}
      >
        <Grid
          label="Rows set aside"
          rows={rows}
          columns={[
            {
              name: 'Row',
              width: 260,
              cell: ({ table, key }) => printable(`${table} (${key.join(', ')})`),
            },
            {
              name: 'Reason',
              cell: ({ reason }) => <Text lineClamp={2}>{printable(reason)}</Text>,
            },
          ]}
        />
      </div>
    </Section>
  );
}
