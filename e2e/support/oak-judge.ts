import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from './servers.ts';

export const OAKS = ['1.22', '1.6'];

const folderOf = (oak) => path.join(ROOT, '.tools', `oak-${oak}`);

export const hasOak = () => OAKS.every((oak) => existsSync(path.join(folderOf(oak), '.built')));

/** Has real Oak carry out commands on a repository folder. A command that starts with "-" goes to Java. */
export async function judge(oak, repository, ...words) {
  const classes = [folderOf(oak), path.join(folderOf(oak), '*')].join(path.delimiter);
  const { stdout } = await promisify(execFile)(
    path.join(ROOT, '.tools/java/bin/java'),
    [
      ...['-cp', classes, '-Dorg.slf4j.simpleLogger.defaultLogLevel=error'],
      ...words.filter((word) => word.startsWith('-')),
      ...['Judge', repository],
      ...words.filter((word) => !word.startsWith('-')),
    ],
    { maxBuffer: 1e8 },
  );
  return stdout;
}
