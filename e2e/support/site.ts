import path from 'node:path';
import { writeTree } from './content.ts';
import { machineWithSet } from './crossdock.ts';
import { newStore } from './stores.ts';
import { tempFolder } from './temp.ts';

export const NO_CHANGE = { added: 0, changed: 0, moved: 0, removed: 0 };

/** A folder of files, a folder to stage them in, and a set that joins the two. */
export async function site(files, ...flags) {
  const source = writeTree(tempFolder(), files);
  const staging = await newStore('folder');
  const admin = await machineWithSet(source, staging.location, ...flags);
  return { source, staging, admin, at: (name) => path.join(source, name) };
}

export const generationsIn = async (staging) =>
  (await staging.keys())
    .flatMap((key) => /nodes\/(\d+)\/manifest/.exec(key)?.[1] ?? [])
    .map(Number)
    .sort();
