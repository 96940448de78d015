import type { Command } from 'commander';
import { invalidInput } from '../../../shared/findings.ts';
import { CUTOVER_STEPS, type TableRequest, type TableSetInput } from '../../../shared/tables.ts';
import type { Engine } from '../../engine/engine.ts';
import { metricsText } from '../../engine/live/tables/metrics.ts';
import { isAtTerminal, requireYes } from '../confirm.ts';
import { followRun, showRun, watchRun } from '../follow-run.ts';
import { itemSample } from '../item-sample.ts';
import { collect, jsonOption } from '../options.ts';
import { EXIT, print, show, table, warn, type JsonOption } from '../output.ts';
import { withReports } from '../reports.ts';
import { statusLines, tableSetLines } from '../table-lines.ts';
import { withEngine } from '../with-engine.ts';

type Definition = Omit<TableSetInput, 'name' | 'mappingFile'> & JsonOption;
type RunFlags = Omit<TableRequest, 'name' | 'action'> & JsonOption & { report?: string[] };

const DATABASES = `
A database is one of:
  postgres://user:password@host:5432/database?sslmode=verify-full
  mysql://user:password@host:3306/database, also for MariaDB
  CONNECTION:database, for a saved connection
A URL with no password takes it from PGPASSWORD or MYSQL_PWD.`;

const ROWS_LISTED = 10_000;

const inputOf = ({
  source,
  target,
  primary,
  mapping,
  lanes,
  rate,
  logWarning,
}: Definition): Omit<TableSetInput, 'name'> => ({
  ...{ source, target, primary, lanes, rate, logWarning },
  mappingFile: mapping,
});

const command = (tables: Command, name: string, description: string): Command =>
  tables
    .command(name)
    .description(description)
    .argument('<name>', 'the table set')
    .addOption(jsonOption());

const withDefinition = (given: Command): Command =>
  given
    .option(
      '--primary <database>',
      "for a source that is a replica: its primary, where the cutover's marker starts",
    )
    .option('--mapping <file>', 'renames, filters, casts and computes; every run reads it again')
    .option('--lanes <count>', 'how many writers work side by side (default: 4)')
    .option('--rate <rows>', 'the most rows a second, or "none"')
    .option('--log-warning <size>', 'warn once the source keeps this much log (default: 10GB)');

function addDefinitionCommands(tables: Command): void {
  withDefinition(
    command(tables, 'create', 'define a table set')
      .requiredOption('--source <database>', 'MySQL, MariaDB or PostgreSQL')
      .requiredOption('--target <database>', 'PostgreSQL'),
  ).action((name: string, flags: Definition) =>
    withEngine((engine) => {
      const view = engine.tables.create({ ...inputOf(flags), name });
      return show(flags, view, tableSetLines(view));
    }),
  );

  withDefinition(
    command(tables, 'edit', 'change a table set; lanes and rate take effect while it runs')
      .option('--source <database>', 'MySQL, MariaDB or PostgreSQL')
      .option('--target <database>', 'PostgreSQL'),
  ).action((name: string, flags: Definition) =>
    withEngine((engine) => {
      const view = engine.tables.edit(name, inputOf(flags));
      return show(flags, view, tableSetLines(view));
    }),
  );

  tables
    .command('list')
    .description('list the table sets')
    .addOption(jsonOption())
    .action((flags: JsonOption) =>
      withEngine((engine) => {
        const sets = engine.tables.list();
        const rows = sets.map(({ name, source, target }) => [name, source, target]);
        return show(
          flags,
          { sets },
          sets.length === 0
            ? ['There are no table sets. Use "crossdock tables create".']
            : table([['NAME', 'SOURCE', 'TARGET'], ...rows]),
        );
      }),
    );

  command(tables, 'show', "print a table set's definition").action(
    (name: string, flags: JsonOption) =>
      withEngine((engine) => {
        const view = engine.tables.show(name);
        return show(flags, view, tableSetLines(view));
      }),
  );

  command(
    tables,
    'delete',
    'forget a table set that has not started, or has been cut over or abandoned',
  )
    .option('--force', 'without asking its databases; a slot that is left goes on holding the log')
    .action((name: string, flags: JsonOption & { force?: boolean }) =>
      withEngine(async (engine) => {
        const view = await engine.tables.delete(name, flags.force ?? false);
        await show(flags, view, [`Deleted ${view.name}.`]);
      }),
    );
}

/** Runs a verification, or the cutover that includes one, and shows the rows that differ. */
async function prove(
  engine: Engine,
  request: TableRequest,
  { report: files = [], ...flags }: RunFlags,
): Promise<void> {
  for (const file of files) engine.requireTablesReportFile(file);
  const report = await watchRun(engine.work.start({ kind: 'tables', ...flags, ...request }));
  const [sample, reports] = [
    await itemSample(engine, report.run),
    await withReports(engine, report, files),
  ];
  await showRun(report, flags, {
    fields: { ...sample.fields, ...reports.fields },
    lines: [...sample.lines, ...reports.lines],
  });
}

function addRunCommands(tables: Command): void {
  const start = (engine: Engine, request: TableRequest, flags: JsonOption): Promise<void> =>
    followRun(engine.work.start({ kind: 'tables', ...request }), flags);
  const reportOption = [
    '--report <file>',
    'write a report as .html, .csv or .json; repeatable',
    collect,
  ] as const;

  command(tables, 'check', 'say what would go wrong, with the SQL that fixes it').action(
    (name: string, flags: JsonOption) =>
      withEngine((engine) => start(engine, { name, action: 'check' }, flags)),
  );

  command(tables, 'run', 'copy the tables, then follow their changes until stopped or cut over')
    .option('--once', 'end once the target has caught up')
    .option('--recopy', 'read again whatever can no longer be followed')
    .option('--metrics <[host:]port>', 'serve Prometheus metrics, by default on 127.0.0.1')
    .action((name: string, { metrics, ...flags }: RunFlags & { metrics?: string }) =>
      withEngine(async (engine) => {
        const text = async (): Promise<string> => metricsText(await engine.tables.status(name));
        const stop =
          metrics === undefined
            ? undefined
            : await (await import('../metrics-server.ts')).serveMetrics(metrics, text);
        try {
          await start(engine, { ...flags, name, action: 'run' }, flags);
        } finally {
          stop?.();
        }
      }),
    );

  command(tables, 'verify', 'compare every row while writes go on')
    .option('--repair', 'read the rows that differ from the source again')
    .option(...reportOption)
    .action((name: string, flags: RunFlags) =>
      withEngine((engine) => prove(engine, { name, action: 'verify' }, flags)),
    );

  command(tables, 'retry', 'read the rows that were set aside from the source again').action(
    (name: string, flags: JsonOption) =>
      withEngine((engine) => start(engine, { name, action: 'retry' }, flags)),
  );

  command(
    tables,
    'cutover',
    'prove the target equal, add its constraints and sequences, and release the source',
  )
    .option('--writes-stopped', 'your word that nothing writes to the source any more')
    .option(...reportOption)
    .action((name: string, flags: RunFlags) =>
      withEngine(async (engine) => {
        const asks = !flags.writesStopped && isAtTerminal();
        if (asks) {
          const steps = [
            `Stop everything that writes to ${engine.tables.show(name).source} (you)`,
            ...Object.values(CUTOVER_STEPS),
            'Point the application at the target (you)',
          ];
          warn(steps.map((step, at) => `${String(at + 1)}. ${step}`));
          await requireYes('Have writes to the source stopped?');
        }
        await prove(
          engine,
          { name, action: 'cutover', writesStopped: asks || flags.writesStopped },
          flags,
        );
      }),
    );

  command(
    tables,
    'abandon',
    "let go of the source's log, and forget the progress; the target's tables stay",
  )
    .option('--yes', 'do not ask first')
    .action((name: string, flags: JsonOption & { yes?: boolean }) =>
      withEngine(async (engine) => {
        const { name: own } = engine.tables.show(name);
        if (!flags.yes && !isAtTerminal())
          throw invalidInput(
            'Abandoning needs confirmation, and there is no terminal to ask at.',
            'Add --yes.',
          );
        if (!flags.yes)
          await requireYes(`Abandon ${own}? To go on later, every table must be read again.`);
        await start(engine, { name, action: 'abandon' }, flags);
      }),
    );
}

function addViewCommands(tables: Command): void {
  command(
    tables,
    'status',
    'show the speed, the lag, errors and the log that the source keeps',
  ).action((name: string, flags: JsonOption) =>
    withEngine(async (engine) => {
      const status = await engine.tables.status(name);
      if (status.findings.some(({ severity }) => severity === 'error'))
        process.exitCode = EXIT.incomplete;
      await show(flags, status, statusLines(status));
    }),
  );

  tables
    .command('metrics')
    .description("print the status in Prometheus's format, whether or not anything runs")
    .argument('<name>', 'the table set')
    .action((name: string) =>
      withEngine(async (engine) =>
        print([metricsText(await engine.tables.status(name)).trimEnd()]),
      ),
    );

  command(
    tables,
    'set-aside',
    'list the first 10,000 rows that the target has refused, and why',
  ).action((name: string, flags: JsonOption) =>
    withEngine(async (engine) => {
      const rows = await engine.tables.setAside(name, ROWS_LISTED);
      const lines = rows.map(
        ({ table: own, key, reason }) => `${own} (${key.join(', ')}): ${reason}`,
      );
      await show(flags, { rows }, rows.length === 0 ? ['No row is set aside.'] : lines);
    }),
  );
}

export function addTableCommands(program: Command): void {
  const tables = program
    .command('tables')
    .description('move a live MySQL, MariaDB or PostgreSQL database into PostgreSQL')
    .addHelpText('after', DATABASES);
  addDefinitionCommands(tables);
  addRunCommands(tables);
  addViewCommands(tables);
}
