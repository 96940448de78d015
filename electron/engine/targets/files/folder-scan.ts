import { isUtf8 } from 'node:buffer';
import { readlink } from 'node:fs/promises';
import { join } from 'node:path';
import { ancestorsOf } from '../../staging/node.ts';
import { examine, versionOf, walk, type Walked } from '../../stores/folder/walk.ts';
import { attributesIn } from './folder-attributes.ts';
import { opaque, type Found } from './tree.ts';

/** In a target's root while an ingestion is unfinished, with a folder for each set. */
export const INCOMING = '.crossdock-incoming';

/** Keeps the promises of `Tree.scan`. `base` must not be a link, and need not exist. */
export async function* scanFolder(
  base: string,
  roots: string[],
  signal: AbortSignal,
): AsyncGenerator<Found[]> {
  for (const root of roots) {
    let reached = true;
    for (const step of [...ancestorsOf(root), root]) {
      const found = await describe(base, await examine(base, step.slice(1)));
      yield found;
      reached = found[0]?.type === 'folder';
      if (!reached) break;
    }
    if (!reached) continue;
    for await (const batch of walk(base, root.slice(1), (key) => key !== INCOMING)) {
      signal.throwIfAborted();
      yield (await Promise.all(batch.map((entry) => describe(base, entry)))).flat();
    }
  }
}

async function describe(base: string, entry: Walked): Promise<Found[]> {
  const path = `/${entry.key}`;
  if (entry.type === 'vanished') return [];
  if (entry.type === 'unreadable') return [opaque(path, entry.reason)];
  const { stats } = entry;
  const common = { path, size: 0, version: versionOf(stats), attributes: attributesIn(stats) };
  if (stats.isDirectory()) return [{ ...common, type: 'folder' }];
  const shared = stats.nlink > 1n && { fixed: true as const };
  if (stats.isFile()) return [{ ...common, ...shared, type: 'file', size: Number(stats.size) }];
  if (!stats.isSymbolicLink()) return [opaque(path, 'it is a device, pipe or socket')];
  try {
    const target = await readlink(join(base, entry.key), 'buffer');
    if (!isUtf8(target)) return [opaque(path, "the link's target is not valid UTF-8")];
    return [{ ...common, ...shared, type: 'symlink', target: target.toString() }];
  } catch (error) {
    return [opaque(path, (error as Error).message)];
  }
}
