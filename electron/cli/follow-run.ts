import { Presets, SingleBar } from 'cli-progress';
import { fractionDone, type Progress, type RunReport } from '../../shared/runs.ts';
import { countOf, formatBytes, formatNumber, phaseNames } from '../../shared/wording.ts';
import type { RunHandle } from '../engine/runs/run.ts';
import { EXIT, findingLines, show, table, warn, type JsonOption } from './output.ts';

const REDRAW_INTERVAL = 200;

/** Without a terminal, progress is a plain line now and then, fit for a log file. */
const LINE_INTERVAL = 5000;
const FINDINGS_PRINTED = 20;

/** Shows a run's progress on standard error, stops it on Ctrl-C, and prints its result. */
export async function followRun(run: RunHandle, options: JsonOption): Promise<RunReport> {
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
  let stopAsked: number | undefined;
  const stop = (): void => {
    // npm passes on a Ctrl-C that the terminal has already sent, so only a later one insists.
    if (stopAsked !== undefined && Date.now() - stopAsked > 1000) process.exit(EXIT.stopped);
    stopAsked ??= Date.now();
    run.stop();
  };
  for (const signal of signals) process.on(signal, stop);
  run.onNotice((notice) => {
    if (notice.severity !== 'info')
      warn([...(process.stderr.isTTY ? [''] : []), ...findingLines(notice)]);
  });
  warn([`Run ${run.id}`]);
  const endProgress = showProgress(run.progress);
  const report = await run.finished.finally(() => {
    endProgress();
    for (const signal of signals) process.off(signal, stop);
  });
  await show(options, report, reportLines(report));
  process.exitCode = EXIT[report.status];
  return report;
}

function showProgress(progress: Progress): () => void {
  const bar = new SingleBar(
    {
      format: '{bar} {percentage}%  {status}',
      barsize: 20,
      clearOnComplete: true,
      noTTYOutput: true,
      notTTYSchedule: LINE_INTERVAL,
      linewrap: null,
    },
    Presets.legacy,
  );
  bar.start(1000, 0, { status: statusOf(progress) });
  const timer = setInterval(() => {
    bar.update(Math.floor(fractionDone(progress) * 1000), { status: statusOf(progress) });
  }, REDRAW_INTERVAL);
  return () => {
    clearInterval(timer);
    bar.update(progress.phase === 'done' ? 1000 : Math.floor(fractionDone(progress) * 1000), {
      status: statusOf(progress),
    });
    bar.stop();
  };
}

function statusOf({ phase, work, traffic }: Progress): string {
  const items = `${formatNumber(work.itemsDone)}/${formatNumber(work.items)} items`;
  const retries = traffic.retries > 0 ? `, ${formatNumber(traffic.retries)} retried` : '';
  return `${phaseNames[phase]}: ${items}, ${formatBytes(work.bytesDone)}/${formatBytes(work.bytes)}${retries}`;
}

/** "3 added, 1 moved", leaving out what is zero. */
function counts(values: Record<string, number>): string {
  const parts = Object.entries(values).flatMap(([name, value]) =>
    value === 0 ? [] : [`${formatNumber(value)} ${name}`],
  );
  return parts.join(', ');
}

export function reportLines(report: RunReport): string[] {
  const { blobs, routes, checks, leftOut, findings, findingCount } = report;
  const { copied, bytes, ...others } = blobs;
  const moved = `${formatNumber(copied)} ${report.dryRun ? 'to copy' : 'copied'} (${formatBytes(bytes)})`;
  const rows = [
    [
      'Blobs',
      report.kind === 'connection-test' ? '' : [moved, counts(others)].filter(Boolean).join(', '),
    ],
    ['Route', counts({ streamed: routes.streamed, 'server-side': routes.serverSide })],
    [
      'Checked',
      counts({ 'by SHA-256': checks.sha256, 'by SHA-1': checks.sha1, 'by size only': checks.size }),
    ],
    ['Left out', counts({ 'Oak bookkeeping': leftOut.bookkeeping, other: leftOut.other })],
    ['Nodes', counts(report.nodes)],
  ].filter(([, text]) => text !== '');
  const printed = findings.slice(0, FINDINGS_PRINTED);
  const unprinted = findingCount - printed.length;
  return [
    `${report.title}: ${report.status}${report.dryRun ? ' (dry run, nothing was written)' : ''}`,
    ...table(rows).map((line) => `  ${line}`),
    ...printed.flatMap(findingLines),
    ...(unprinted > 0
      ? [`${countOf(unprinted, 'more finding')}: crossdock runs ${report.run} --findings`]
      : []),
  ];
}
