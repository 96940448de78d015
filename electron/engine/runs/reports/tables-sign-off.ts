import type { RunReport } from '../../../../shared/runs.ts';
import { CUTOVER_STEPS, type RowVerification, type TableItem } from '../../../../shared/tables.ts';
import { countOf, formatNumber } from '../../../../shared/wording.ts';
import type { Evidence } from './evidence.ts';
import { liveSignOffPage } from './live-sign-off.ts';
import { banner, besides, ITEMS_LISTED, listOf, type Markup } from './sign-off-parts.ts';

function verdict(
  { status, tables, findings: [first] }: RunReport,
  result: RowVerification,
): Markup {
  const { verified, ...others } = result.rows;
  const rest = besides(others);
  const sentences = [
    `The target has ${countOf(verified, 'row')} as the source and the mapping give them.`,
    ...rest,
    ...(result.leftOut > 0
      ? [`${countOf(result.leftOut, 'table')} will be copied at the cutover.`]
      : []),
  ];
  if (status !== 'complete')
    return banner('failed', rest.length > 0 ? 'Differences found' : 'Not complete', [
      ...sentences,
      first?.message ?? '',
    ]);
  if (tables?.action === 'cutover')
    return banner('passed', 'Cut over: nothing was lost', sentences);
  return banner(
    rest.length + result.leftOut > 0 ? 'caution' : 'passed',
    'Verified, before the cutover',
    sentences,
  );
}

export async function tablesSignOffPage(evidence: Evidence): Promise<string> {
  const { report } = evidence;
  const { name = '', verification: result, checklist } = report.tables ?? {};
  const [tables, rows]: [TableItem[], TableItem[]] = [[], []];
  let rowCount = 0;
  for await (const item of evidence.items()) {
    if (!('table' in item)) continue;
    if (item.bucket === 'verified') tables.push(item);
    else if (++rowCount <= ITEMS_LISTED) rows.push(item);
  }
  const steps = Object.entries(checklist ? CUTOVER_STEPS : {}).map(([step, title]) => [
    title,
    checklist?.some((each) => each === step) ? 'Done' : 'Not done',
  ]);
  return liveSignOffPage(evidence, {
    name,
    result,
    verdict: (found) => verdict(report, found),
    method: ({ chunks, chunksByChecksum }) =>
      `${countOf(chunksByChecksum, 'chunk')} by a checksum from each server, and ${formatNumber(chunks - chunksByChecksum)} row by row`,
    lists: [
      listOf('Checklist', ['Step', 'State'], steps),
      listOf(
        'Tables',
        ['Table', 'Note', 'Verified rows'],
        tables.map(({ path, reason = '', rows: count }) => [path, reason, formatNumber(count)]),
      ),
      listOf(
        'Rows',
        ['Row', 'Why', 'Outcome'],
        rows.map(({ path, reason = '', bucket }) => [path, reason, bucket]),
        rowCount,
      ),
    ],
  });
}
