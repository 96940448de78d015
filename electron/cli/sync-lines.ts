import {
  recordName,
  syncSetStates,
  type Comparison,
  type EndpointStatus,
  type SyncProgress,
  type SyncSetStatus,
  type SyncSetView,
} from '../../shared/sync.ts';
import { SIDES } from '../../shared/live.ts';
import { countOf, formatNumber } from '../../shared/wording.ts';
import { counts, findingLines, table } from './output.ts';

const PRINTED = 10;

const trafficOf = ({ passed, writes, replayed, rolledBack, refused }: SyncProgress): string =>
  counts({ passed, writes, replayed, 'rolled back': rolledBack, refused });

export const syncGlance = (progress: SyncProgress): string =>
  [...Object.entries(progress.listening).map((each) => each.join(' at ')), trafficOf(progress)]
    .filter(Boolean)
    .join(', ');

const comparisonRows = ({ records, repaired, drift }: Comparison): [string, string][] => [
  ['Compared', counts({ ...records, repaired }) || 'no records'],
  [
    'Drift',
    Object.entries(drift)
      .map(([field, count]) => `${field} in ${formatNumber(count)}`)
      .join(', '),
  ],
];

export const syncRows = (progress: SyncProgress): [label: string, text: string][] => [
  ['Requests', trafficOf(progress)],
  ...(progress.verification ? comparisonRows(progress.verification) : []),
];

const indented = (rows: string[][]): string[] =>
  table(rows.filter(([, text]) => text)).map((line) => `  ${line}`);

export function syncSetLines(view: SyncSetView): string[] {
  const sides = SIDES.map((side) => [
    side === 'source' ? 'Source' : 'Target',
    [view[side], view.listen[side] && `proxy on ${view.listen[side]}`, view.auth[side]]
      .filter(Boolean)
      .join(', '),
  ]);
  return [
    view.name,
    ...indented([
      ...sides,
      ['Mapping', view.mappingFile ?? (view.mapping === null ? 'none' : 'typed in the app')],
      ['Store', view.store ?? 'SQLite, on this machine'],
    ]),
  ];
}

export const endpointLines = (endpoints: EndpointStatus[]): string[] =>
  table([
    ['ENTITY', 'ENDPOINT', 'MODE'],
    ...endpoints.map(({ entity, id, mode }) => [entity, id, mode]),
  ]);

export function syncStatusLines({
  name,
  state,
  proxies,
  backlog,
  lagSeconds,
  conflicts,
  firstDeadLetters,
  verification,
  endpoints,
  findings,
}: SyncSetStatus): string[] {
  return [
    `${name}: ${syncSetStates[state].toLowerCase()}`,
    ...indented([
      ...proxies.flatMap(({ host, listening }) =>
        Object.entries(listening).map(([side, url]) => ['Proxy', `${side} at ${url} on ${host}`]),
      ),
      [
        'Backlog',
        counts({
          'for the target': backlog.target,
          'for the source': backlog.source,
          'on demand': backlog.onDemand,
        }) || 'none',
      ],
      ['Lag', `${formatNumber(lagSeconds)} s`],
      ['Conflicts', countOf(conflicts, 'field')],
      ...(verification ? comparisonRows(verification) : []),
      ...firstDeadLetters
        .slice(0, PRINTED)
        .map((each) => ['Dead letter', `${recordName(each)}: ${each.reason}`]),
    ]),
    '',
    ...endpointLines(endpoints),
    ...findings.flatMap(findingLines),
  ];
}
