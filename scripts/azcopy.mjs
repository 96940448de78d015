// Fetches AzCopy for the benchmark, from the npm package that Microsoft publishes it in.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, renameSync } from 'node:fs';
import path from 'node:path';
import { putOnPath, root, say, succeeds } from './setup.mjs';

const PACKAGE = '@azure-tools/azcopy-linux';
const VERSION = '10.32.2';

/** On another system, or where it cannot be fetched, the benchmark asks for it on the PATH. */
export function ensureAzcopy() {
  if (!spawnSync('azcopy', ['--help']).error) return;
  if (process.platform !== 'linux' || process.arch !== 'x64') return;
  const folder = path.join(root, '.tools', `azcopy-${VERSION}`);
  const program = path.join(folder, 'azcopy');
  if (!existsSync(program)) {
    say(`installing AzCopy into .tools/azcopy-${VERSION}`);
    mkdirSync(folder, { recursive: true });
    const flags = ['--prefix', folder, '--ignore-scripts', '--no-audit', '--no-fund'];
    if (!succeeds('npm', ['install', ...flags, `${PACKAGE}@${VERSION}`])) return;
    renameSync(path.join(folder, 'node_modules', PACKAGE, 'dist/bin/azcopy_linux_amd64'), program);
    chmodSync(program, 0o755);
  }
  putOnPath(folder);
}
