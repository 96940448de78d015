import { isUtf8 } from 'node:buffer';
import type { BigIntStats } from 'node:fs';
import { readdir, readlink, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { finding } from '../../../../shared/findings.ts';
import { systemClock } from '../../clock.ts';
import { ancestorsOf, type ContentNode, type Properties } from '../../staging/node.ts';
import { foldName } from '../../state/names.ts';
import { requireFolder } from '../../stores/folder/folder-store.ts';
import { examine, versionOf, walk, type Walked } from '../../stores/folder/walk.ts';
import { StoreError } from '../../stores/store-error.ts';
import type { ContentItem, PathState, ScanEvent, Source, SourceItem } from '../source.ts';
import { missingPath } from './gaps.ts';

const NANOSECONDS = 1_000_000_000n;

/** How long two writes can share one timestamp: a kernel tick, or on FAT and old shares two seconds. */
const TICK = { fine: 20, coarse: 2000 };

interface FolderItem extends SourceItem {
  /** When a write could no longer share the timestamp that was seen. */
  settledAt?: number;
}

/** The files, folders and links below `root`. Links are recorded and never followed. */
export function folderSource(root: string): Source {
  async function lookUp(path: string): Promise<PathState> {
    await requireFolder(root);
    for (const step of [...ancestorsOf(path), path].slice(1)) {
      const entry = await examine(root, step.slice(1));
      if (entry.type === 'unreadable') return { found: true };
      if (entry.type === 'vanished') return { found: false, hint: await nearMiss(root, step) };
      if (step !== path && entry.stats.isSymbolicLink()) {
        return { found: false, hint: `${step} is a link, and links are never followed.` };
      }
    }
    return { found: true };
  }

  return {
    lookUp,
    async *scan(selection, signal) {
      await requireFolder(root);
      // The root itself may be a link, as the admin named it.
      const base = await realpath(root);
      for (const path of selection.paths) {
        const chain = await Promise.all(
          [...ancestorsOf(path), path].map((step) => examine(base, step.slice(1))),
        );
        const found = (await lookUp(path)).found;
        yield await toEvents(base, found ? chain : chain.slice(0, 1));
        if (!found) yield [missingPath(path)];
        const top = chain.at(-1);
        if (!found || top?.type !== 'found' || !top.stats.isDirectory()) continue;
        for await (const batch of walk(base, top.key, (key) => !selection.excludes(`/${key}`))) {
          signal.throwIfAborted();
          yield await toEvents(base, batch);
        }
      }
    },
    async refresh({ node }) {
      const entry = await examine(root, node.path.slice(1));
      if (entry.type === 'unreadable') throw new StoreError('unreadable', entry.reason);
      if (entry.type === 'vanished' || !entry.stats.isFile())
        throw new StoreError('not-found', `${node.path} is gone.`);
      return fileItem(entry.key, entry.stats);
    },
    async settle({ settledAt = 0 }: FolderItem, signal) {
      const wait = settledAt - systemClock.now();
      // A time further ahead is a file server's wrong clock, which no wait would mend.
      if (wait > 0 && wait <= TICK.coarse) await systemClock.sleep(wait, signal);
    },
    describe: (node) => node,
  };
}

async function nearMiss(root: string, path: string): Promise<string | undefined> {
  const parent = path.slice(0, path.lastIndexOf('/') + 1);
  const names = await readdir(join(root, parent)).catch(() => []);
  const similar = names.find((name) => foldName(name) === foldName(path.slice(parent.length)));
  return similar === undefined
    ? undefined
    : `There is "${parent}${similar}", which differs in case, spaces or accents.`;
}

function toEvents(root: string, batch: Walked[]): Promise<ScanEvent[]> {
  return Promise.all(batch.map((entry) => toEvent(root, entry)));
}

async function toEvent(root: string, entry: Walked): Promise<ScanEvent> {
  const path = `/${entry.key}`;
  const unreadable = (reason: string): ScanEvent => ({
    type: 'gap',
    path,
    finding: finding('item-unreadable', `${path} cannot be read: ${reason}`, { path }),
  });
  if (entry.type === 'unreadable') return unreadable(entry.reason);
  if (entry.type === 'vanished') {
    return {
      type: 'gap',
      path,
      finding: finding('item-vanished', `${path} vanished while it was being listed.`, { path }),
    };
  }
  const { key, stats } = entry;
  if (stats.isFile()) return { type: 'item', ...fileItem(key, stats) };
  if (stats.isDirectory()) return { type: 'item', node: nodeFor(key, 'folder', stats) };
  if (!stats.isSymbolicLink()) {
    return {
      type: 'left-out',
      finding: finding('special-file', `${path} is a device, pipe or socket, and was left out.`, {
        path,
      }),
    };
  }
  try {
    const target = await readlink(join(root, key), 'buffer');
    if (!isUtf8(target)) return unreadable("the link's target is not valid UTF-8");
    return {
      type: 'item',
      node: nodeFor(key, 'symlink', stats, {
        target: { type: 'String', value: target.toString() },
      }),
    };
  } catch (error) {
    return unreadable((error as Error).message);
  }
}

function fileItem(key: string, stats: BigIntStats): FolderItem & ContentItem {
  const version = versionOf(stats);
  return {
    node: { ...nodeFor(key, 'file', stats), fingerprint: version },
    content: { key, size: Number(stats.size), version },
    settledAt:
      Number(stats.ctimeMs) + (stats.ctimeNs % NANOSECONDS === 0n ? TICK.coarse : TICK.fine),
  };
}

function nodeFor(
  key: string,
  type: string,
  stats: BigIntStats,
  extra: Properties = {},
): ContentNode {
  return {
    path: `/${key}`,
    type,
    state: 'current',
    // The birth time tells a moved file from a new one that got a freed inode.
    id: `${stats.ino.toString(36)}-${stats.birthtimeNs.toString(36)}`,
    properties: {
      modified: { type: 'Date', value: isoWithNanoseconds(stats.mtimeNs) },
      mode: { type: 'String', value: (stats.mode & 0o7777n).toString(8).padStart(4, '0') },
      ...extra,
    },
    blobs: [],
  };
}

export function isoWithNanoseconds(time: bigint): string {
  const fraction = ((time % NANOSECONDS) + NANOSECONDS) % NANOSECONDS;
  const seconds = new Date(Number((time - fraction) / NANOSECONDS) * 1000);
  return seconds.toISOString().replace('.000Z', `.${String(fraction).padStart(9, '0')}Z`);
}
