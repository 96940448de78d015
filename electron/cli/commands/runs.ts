import type { Command } from 'commander';

import { findingLines, show, table, type JsonOption } from '../output.ts';
import { itemLine, reportLines } from '../report-lines.ts';
import { withEngine } from '../with-engine.ts';

const RUNS_LISTED = 50;

export function addRunCommands(program: Command): void {
  program
    .command('runs [run]')
    .description("list the latest runs, or show one run's result")
    .option('--findings', "print all of the run's findings")
    .option('--blobs', 'print each blob that the run copied, with its route and check')
    .option('--items', 'print each item that the run accounted for')
    .option('--json', 'print JSON; with --findings, --blobs or --items, one object a line')
    .action(
      (
        id: string | undefined,
        options: JsonOption & { findings?: boolean; blobs?: boolean; items?: boolean },
        command: Command,
      ) =>
        withEngine(async (engine) => {
          const { runs } = engine;
          if (id === undefined) {
            if (options.findings ?? options.blobs ?? options.items)
              command.error('error: --findings, --blobs and --items need a run');
            const latest = runs.list(RUNS_LISTED);
            const rows = latest.map(({ run, status, title }) => [run, status, title]);
            await show(options, { runs: latest }, table([['RUN', 'STATUS', 'WORK'], ...rows]));
            return;
          }
          const report = runs.report(id);
          if (options.findings) {
            for (const found of runs.findings(report.run))
              await show(options, found, findingLines(found));
          } else if (options.blobs) {
            for (const blob of runs.copies(report.run))
              await show(options, blob, [Object.values(blob).join('  ')]);
          } else if (options.items) {
            for await (const item of engine.readItems(report.run))
              await show(options, item, [itemLine(item)]);
          } else {
            await show(options, report, reportLines(report));
          }
        }),
    );
}
