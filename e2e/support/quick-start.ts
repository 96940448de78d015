import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import path from 'node:path';

/**
 * Variables that halve the start-up of the thousands of commands that the tests run. Node compiles
 * each module once, and conda-forge's build gets the snapshot that the official ones come with.
 */
export function quickStartIn(folder) {
  const variables = { NODE_COMPILE_CACHE: path.join(folder, 'compiled') };
  if (process.config.variables.node_use_node_snapshot) return variables;
  const [script, snapshot] = ['empty.cjs', 'snapshot'].map((name) => path.join(folder, name));
  writeFileSync(script, '');
  execFileSync(process.execPath, ['--snapshot-blob', snapshot, '--build-snapshot', script]);
  return { ...variables, NODE_OPTIONS: `--snapshot-blob ${JSON.stringify(snapshot)}` };
}
