import type { Command } from 'commander';
import { prepareDemo } from '../../engine/content/demo.ts';
import { followRun } from '../follow-run.ts';
import { print, warn, type JsonOption } from '../output.ts';
import { withEngine } from '../with-engine.ts';

export function addDemoCommand(program: Command): void {
  program
    .command('demo')
    .description('generate sample content and extract it to a local folder')
    .option('--json', 'print the result as one JSON object')
    .action((options: JsonOption) =>
      withEngine(async (engine) => {
        const { name, source, staging } = await prepareDemo(engine);
        warn([`Generated sample content in ${source}`]);
        const { status } = await followRun(engine.extract({ name }), options);
        if (options.json || status !== 'complete') return;
        await print([
          '',
          `The staging container is ${staging}`,
          `See what is in it:               crossdock ls ${name}`,
          `Change some files, then top up:  crossdock extract ${name}`,
          'Or do the same in the app:       crossdock serve',
        ]);
      }),
    );
}
