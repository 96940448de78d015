import type { Finding } from '../../../../shared/findings.ts';
import type { RunItem, RunReport } from '../../../../shared/runs.ts';

/** All that a verification left behind. Its lists may be far larger than memory. */
export interface Evidence {
  report: RunReport;
  items(): AsyncIterable<RunItem>;
  findings(): Iterable<Finding>;
}
