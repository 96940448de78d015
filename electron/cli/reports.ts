import type { RunReport } from '../../shared/runs.ts';
import type { Engine } from '../engine/engine.ts';
import { explain } from '../engine/runs/explain.ts';
import type { Addition } from './follow-run.ts';

/** Writes a verification's reports. One that cannot be written makes the run's result a failure. */
export async function withReports(
  engine: Engine,
  report: RunReport,
  files: string[],
): Promise<Addition> {
  const reports: string[] = [];
  for (const file of files) {
    try {
      reports.push(await engine.writeReport(report.run, file));
    } catch (error) {
      report.status = 'failed';
      report.findings.unshift(explain(error));
      report.findingCount++;
    }
  }
  return { fields: { reports }, lines: reports.map((file) => `Report: ${file}`) };
}
