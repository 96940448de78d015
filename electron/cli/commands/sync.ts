import { Argument, Option, type Command } from 'commander';
import {
  MODE_NAMES,
  type Mode,
  type SyncAction,
  type SyncRequest,
  type SyncSetInput,
  type SyncSetStatus,
  type SyncSetView,
} from '../../../shared/sync.ts';
import { SIDES } from '../../../shared/live.ts';
import { variable } from '../../engine/environment.ts';
import { metricsText } from '../../engine/live/api-sync/metrics.ts';
import {
  LiveCommands,
  metricsOption,
  runLive,
  runWithItems,
  type ReportFlags,
} from '../live-commands.ts';
import { reportOption } from '../options.ts';
import { show, type JsonOption } from '../output.ts';
import { endpointLines, syncSetLines, syncStatusLines } from '../sync-lines.ts';
import { withEngine } from '../with-engine.ts';

type Commands = LiveCommands<SyncSetView, SyncSetStatus, Omit<SyncSetInput, 'name'>>;
type Definition = Omit<SyncSetInput, 'name' | 'mappingFile'> & JsonOption & { auth?: boolean };
type Flags = Omit<SyncRequest, 'name' | 'action'> & ReportFlags & { metrics?: string };

const HELP = `
The source is the old application, and the target the new one. Crossdock's own calls
sign in with the header that CROSSDOCK_SOURCE_AUTH or CROSSDOCK_TARGET_AUTH holds at
"create" or "edit --auth", as in "Authorization: Bearer TOKEN". It is saved encrypted.`;

/** An edit must not give one set the credentials that were exported for another. */
const inputOf = (
  { mapping, auth, ...flags }: Definition,
  isNew: boolean,
): Omit<SyncSetInput, 'name'> => ({
  ...{ ...flags, mappingFile: mapping },
  ...((isNew || auth) && {
    sourceAuth: variable('CROSSDOCK_SOURCE_AUTH') ?? '',
    targetAuth: variable('CROSSDOCK_TARGET_AUTH') ?? '',
  }),
});

const NEEDED = {
  '--source <url>': 'the old application, or its proxy on another machine',
  '--target <url>': 'the new application, or its proxy on another machine',
  '--mapping <file>': 'the entities and their transformations; every run reads it again',
};

function withDefinition(command: Command, isNew: boolean): Command {
  if (!isNew)
    command
      .option('--auth', 'take both headers from their variables again; an unset one is removed')
      .option(
        '--same-records',
        'a new --source or --target has the same records, under the same ids',
      );
  return command
    .option(
      '--source-listen <[host:]port>',
      "where this machine's proxy for the source listens, by default on 127.0.0.1",
    )
    .option('--target-listen <[host:]port>', 'the same for the target')
    .option(
      '--store <database>',
      'PostgreSQL, for proxies on several machines (default: SQLite on this one)',
    );
}

function addRunCommands(commands: Commands): void {
  const add = (action: SyncAction, description: string): Command =>
    commands
      .add(action, description)
      .action((name: string, flags: Flags) =>
        withEngine((engine) =>
          commands.withMetrics(engine, name, flags.metrics, () =>
            (action === 'verify' ? runWithItems : runLive)(
              engine,
              { ...flags, kind: 'sync', name, action },
              flags,
            ),
          ),
        ),
      );
  const addWriting = (action: SyncAction, description: string): Command =>
    add(action, description).option(
      '--same-records',
      'go on even if an application seems to be another instance',
    );
  add('check', "try the mapping on both applications' records, writing nothing");
  addWriting('run', 'run the proxies and send the outbox, until stopped')
    .addOption(new Option('--side <side>', "only this side's proxy").choices(SIDES))
    .addOption(metricsOption());
  addWriting('verify', 'compare both systems, and report drift by field')
    .option('--repair', 'make them agree; it deletes nothing')
    .addOption(
      new Option(
        '--prefer <side>',
        'the side that is right where it is not known which has changed (default: source)',
      ).choices(SIDES),
    )
    .addOption(reportOption());
  addWriting('retry', 'send the dead letters again');
}

export function addSyncCommands(program: Command): void {
  const commands: Commands = new LiveCommands(program, {
    kind: 'sync',
    description: 'keep an old and a new application in step while both are live',
    sets: (engine) => engine.sync,
    viewLines: syncSetLines,
    statusLines: syncStatusLines,
    metrics: metricsText,
    help: {
      footer: HELP,
      edit: 'that takes effect at its next run',
      status: "show the backlog, lag, conflicts, drift, dead letters and each endpoint's mode",
      force: 'even if it has writes that are not sent; without a PostgreSQL store they are lost',
    },
  });
  commands.addDefinition(NEEDED, withDefinition, inputOf);
  addRunCommands(commands);
  commands
    .add('mode', "change endpoints' mode, while the proxies run")
    .addArgument(new Argument('<mode>').choices(MODE_NAMES))
    .option(
      '--endpoint <words>',
      'any of an entity, a side, a method and a path, as in "person source POST" (default: all)',
    )
    .action((name: string, mode: Mode, flags: JsonOption & { endpoint?: string }) =>
      withEngine(async (engine) => {
        const endpoints = await engine.sync.setMode(name, flags.endpoint ?? '', mode);
        await show(flags, { endpoints }, endpointLines(endpoints));
      }),
    );
  commands.addUsual();
}
