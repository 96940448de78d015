import { Argument, type Command } from 'commander';
import { text as readAll } from 'node:stream/consumers';
import { protectionSentence } from '../../../shared/wording.ts';
import type { Engine } from '../../engine/engine.ts';
import { jsonOption } from '../options.ts';
import { show, warn, type JsonOption } from '../output.ts';
import { withEngine } from '../with-engine.ts';

function showStatus({ secrets }: Engine, options: JsonOption): Promise<void> {
  const status = secrets.status();
  return show(options, status, [
    protectionSentence(status),
    ...(status.locked ? ['They are locked for this command.'] : []),
  ]);
}

export function addSecretCommands(program: Command): void {
  const secrets = program.command('secrets').description('how saved credentials are encrypted');
  secrets
    .command('status', { isDefault: true })
    .description('say what protects them')
    .addOption(jsonOption())
    .action((options: JsonOption) => withEngine((engine) => showStatus(engine, options)));
  secrets
    .command('protect')
    .description('change what protects them; a new passphrase is read from standard input')
    .addArgument(new Argument('<by>').choices(['passphrase', 'key-file']))
    .addOption(jsonOption())
    .action((by: 'passphrase' | 'key-file', options: JsonOption) =>
      withEngine(async (engine) => {
        if (by === 'passphrase' && process.stdin.isTTY)
          warn(['Type the new passphrase, then Enter and Ctrl-D. It will be visible.']);
        await engine.secrets.protect(
          by,
          by === 'passphrase' ? await readAll(process.stdin) : undefined,
        );
        await showStatus(engine, options);
      }),
    );
}
