import type { Command } from 'commander';
import type { Engine } from '../../engine/engine.ts';

import { show, table, type JsonOption } from '../output.ts';
import { withEngine } from '../with-engine.ts';

function showSettings(engine: Engine, options: JsonOption): Promise<void> {
  const settings = engine.settings.list();
  return show(
    options,
    settings,
    table(Object.entries(settings).map(([name, value]) => [name, value ?? 'not set'])),
  );
}

export function addSettingCommands(program: Command): void {
  const settings = program
    .command('settings')
    .description('proxy, certificates and time limits for all runs');
  settings
    .command('list', { isDefault: true })
    .description('show the settings')
    .option('--json', 'print JSON')
    .action((options: JsonOption) => withEngine((engine) => showSettings(engine, options)));
  settings
    .command('set <name> <value>')
    .description('set proxy, no-proxy, ca-file, stall-seconds, retry-seconds or queue')
    .option('--json', 'print JSON')
    .action((name: string, value: string, options: JsonOption) =>
      withEngine((engine) => {
        engine.settings.set(name, value);
        return showSettings(engine, options);
      }),
    );
  settings
    .command('unset <name>')
    .description('return a setting to its default')
    .option('--json', 'print JSON')
    .action((name: string, options: JsonOption) =>
      withEngine((engine) => {
        engine.settings.unset(name);
        return showSettings(engine, options);
      }),
    );
}
