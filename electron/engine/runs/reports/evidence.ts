import type { Finding } from '../../../../shared/findings.ts';
import type { VerifiedItem } from '../../../../shared/results.ts';
import type { RunReport } from '../../../../shared/runs.ts';

/** All that a verification left behind. Its lists may be far larger than memory. */
export interface Evidence {
  report: RunReport;
  items(): AsyncIterable<VerifiedItem>;
  findings(): Iterable<Finding>;
}
