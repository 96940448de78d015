import { tableSetStates, type TableSetStatus } from '../../../../shared/tables.ts';

type Sample = [labels: Record<string, string>, value: number | null | undefined];

const escaped = (text: string): string => text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n');

/** In Prometheus's text format. Counters are those of the run at work, and are absent while there is none. */
export function metricsText({ name, state, retention, tables, progress }: TableSetStatus): string {
  const family = (
    metric: string,
    type: 'counter' | 'gauge',
    help: string,
    samples: Sample[] | Sample[1],
  ): string[] => {
    const lines = (Array.isArray(samples) ? samples : [[{}, samples] satisfies Sample]).flatMap(
      ([labels, value]) => {
        const pairs = Object.entries({ set: name, ...labels }).map(
          ([label, text]) => `${label}="${escaped(text)}"`,
        );
        return typeof value === 'number'
          ? `crossdock_tables_${metric}{${pairs.join(',')}} ${String(value)}`
          : [];
      },
    );
    return lines.length === 0
      ? []
      : [
          `# HELP crossdock_tables_${metric} ${help}`,
          `# TYPE crossdock_tables_${metric} ${type}`,
          ...lines,
        ];
  };
  const kinds = ['copied', 'inserted', 'updated', 'deleted', 'reread'] as const;
  return [
    family(
      'state',
      'gauge',
      'One for the state that the table set is in.',
      Object.keys(tableSetStates).map((each) => [{ state: each }, Number(each === state)]),
    ),
    family(
      'rows_total',
      'counter',
      'Rows copied, and changes applied.',
      kinds.map((kind) => [{ kind }, progress?.[kind]]),
    ),
    family('rows_per_second', 'gauge', 'Rows and changes written a second.', progress?.speed),
    family(
      'lag_seconds',
      'gauge',
      'How far the target is behind the source.',
      progress?.lagSeconds,
    ),
    family(
      'errors_total',
      'counter',
      'Refused rows and outages.',
      Object.entries(progress?.errors ?? {}).map(([kind, count]) => [{ kind }, count]),
    ),
    family(
      'set_aside_rows',
      'gauge',
      'Rows that the target has refused.',
      tables.reduce((sum, { setAside }) => sum + setAside, 0),
    ),
    family(
      'retained_log_bytes',
      'gauge',
      "The source's log that the table set still needs.",
      retention?.bytes,
    ),
    family(
      'spare_log_bytes',
      'gauge',
      'How much more log the source will keep.',
      retention?.spareBytes,
    ),
    family('lanes', 'gauge', 'Lanes allowed.', progress?.lanes),
    family(
      'slowed',
      'gauge',
      'One while work is held back for a slow target.',
      progress && Number(progress.slowed),
    ),
  ]
    .flat()
    .map((line) => `${line}\n`)
    .join('');
}
