import { hash } from 'node:crypto';
import { constants } from 'node:fs';
import {
  chmod,
  copyFile,
  lstat,
  mkdir,
  open,
  rename,
  rm,
  rmdir,
  symlink,
  unlink,
} from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { finding, type Finding } from '../../../../shared/findings.ts';
import type { Entry } from '../../staging/entry.ts';
import { ancestorsOf } from '../../staging/node.ts';
import { DiskCalls } from '../../stores/folder/disk-calls.ts';
import { classified, errorCode } from '../../stores/folder/folder-errors.ts';
import { versionOf, withoutChangeTime } from '../../stores/folder/walk.ts';
import type { Location } from '../../stores/location.ts';
import { parseLocation } from '../../stores/parse-location.ts';
import { isStoreError, StoreError } from '../../stores/store-error.ts';
import type { StoreSession } from '../../stores/store-session.ts';
import { fileAttributesOf, modeOf, setAttributes } from './folder-attributes.ts';
import { makeWorkFolder, probeFolder, removeWorkFolder } from './folder-probe.ts';
import { INCOMING, scanFolder } from './folder-scan.ts';
import type { Found, Tree } from './tree.ts';

const MAX_PATH_BYTES: Partial<Record<NodeJS.Platform, number>> = { linux: 4095, darwin: 1023 };
const OWNER_ALL = 0o700;

const changed = (file: string): StoreError =>
  new StoreError('changed', `${file} changed while the ingestion was running.`);

/** Files are written in a private folder on the same volume, and renamed into place when whole. */
export async function openFolderTree(
  location: Location,
  setId: string,
  session: StoreSession,
  notice: (finding: Finding) => void,
): Promise<Tree> {
  const { label } = location;
  // The root itself may be a link, as the admin named it.
  const base = resolve(location.place());
  const inboxFolder = join(base, INCOMING, setId);
  const store = await session.open(location, 'target');
  const disk = new DiskCalls();
  const fileAt = (path: string): string => (path === '/' ? base : join(base, path));
  const inboxKey = (path: string): string => hash('sha256', path);

  /** Runs one item's work. A folder that refuses it says nothing about the other folders. */
  async function atItem<T>(
    path: string,
    signal: AbortSignal,
    work: (file: string) => Promise<T>,
  ): Promise<T> {
    try {
      return await classified('write', signal, async () => {
        await requirePlainFolders(path);
        return work(fileAt(path));
      });
    } catch (error) {
      throw isStoreError(error, 'read-only')
        ? new StoreError('denied', error.message, error.advice)
        : error;
    }
  }

  /** The survey saw folders on the way to the path, but one may have become a link since. */
  async function requirePlainFolders(path: string): Promise<void> {
    const reason = path === '/' ? undefined : tree.refusal(path.slice(1));
    if (reason) throw new StoreError('bad-key', `${label} cannot hold ${path}: ${reason}.`);
    const parent = dirname(fileAt(path));
    if (path === '/' || (await disk.realpath(parent)) === parent) return;
    // A volume that ignores case may spell the same folder differently.
    for (const folder of ancestorsOf(path).map(fileAt))
      if (!(await lstat(folder)).isDirectory()) throw changed(folder);
  }

  async function applyAttributes(file: string, entry: Entry): Promise<void> {
    const refusal = await setAttributes(disk, file, entry);
    if (!refusal) return;
    const message = `${label} refused some times, modes or owners (${errorCode(refusal) ?? refusal.message}).`;
    notice(finding('attributes-not-set', message));
  }

  /** For a path on another volume than the root. */
  async function placeAcrossVolumes(ready: string, file: string, entry: Entry): Promise<void> {
    const beside = join(dirname(file), `${INCOMING}-${inboxKey(file).slice(0, 16)}`);
    await rm(beside, { force: true });
    try {
      if (entry.type === 'symlink') await symlink(entry.target ?? '', beside);
      else await copyDurably(ready, beside);
      await applyAttributes(beside, entry);
      await rename(beside, file);
    } finally {
      await rm(beside, { force: true });
    }
    await unlink(ready);
  }

  const tree: Tree = {
    label,
    store,
    inbox: await session.open(parseLocation(inboxFolder), 'target'),
    hasFolders: true,
    whenEmpty: {},

    async identity() {
      const stats = await disk.lookAt(base).catch(() => undefined);
      return stats && `${stats.ino.toString(36)}-${stats.birthtimeNs.toString(36)}`;
    },
    refusal(key) {
      if (key.split('/', 1)[0]?.toLowerCase() === INCOMING)
        return 'Crossdock keeps that name for unfinished files';
      const limit = MAX_PATH_BYTES[process.platform] ?? Infinity;
      if (Buffer.byteLength(`${base}/${key}`) > limit)
        return `its whole path is over ${String(limit)} bytes long`;
      // The name that a store keeps for itself in its root is free here.
      return store.refusal(`_/${key}`);
    },
    nameRules: (signal) => probeFolder(base, setId, session, signal),
    attributesFor: (node) =>
      fileAttributesOf(node, () => {
        notice(
          finding(
            'mode-reduced',
            "Owners are not kept, so files' setuid and setgid bits are dropped.",
          ),
        );
      }),
    differs: (actual, wanted) =>
      Object.entries(wanted.attributes).some(([name, value]) => actual[name] !== value),

    scan: (roots, signal) => scanFolder(base, roots, signal),
    attributesOf: (found) => Promise.resolve(found.attributes ?? {}),

    async unlock(folder, signal) {
      const mode = modeOf(folder.attributes ?? {}) ?? OWNER_ALL;
      if ((mode & OWNER_ALL) === OWNER_ALL) return;
      await atItem(folder.path, signal, async (file) => {
        await requireAsFound(disk, file, folder);
        await chmod(file, mode | OWNER_ALL);
      });
    },
    open: (signal) =>
      classified('write', signal, async () => {
        await mkdir(base, { recursive: true });
        await makeWorkFolder(base, setId);
      }),
    close: (signal) =>
      classified('write', signal, async () => {
        await removeWorkFolder(base, `${setId}.probe`);
        await removeWorkFolder(base, setId);
      }),

    remove: (found, movingTo, signal) =>
      atItem(found.path, signal, async (file) => {
        if (!(await disk.lookAt(file))) return false;
        await requireAsFound(disk, file, found);
        if (movingTo !== undefined && !found.fixed) {
          if (await renamed(disk, file, join(inboxFolder, inboxKey(movingTo)))) return true;
        }
        await (found.type === 'folder' ? rmdir(file) : unlink(file)).catch((error: unknown) => {
          throw errorCode(error) === 'ENOTEMPTY' ? changed(file) : error;
        });
        return false;
      }),
    makeFolder: (path, { attributes }, signal) =>
      atItem(path, signal, (file) =>
        mkdir(file, { mode: (modeOf(attributes) ?? 0o777) | OWNER_ALL }).catch(
          async (error: unknown) => {
            if (errorCode(error) !== 'EEXIST') throw error;
            if (!(await lstat(file)).isDirectory()) throw changed(file);
          },
        ),
      ),
    async put({ path, entry, replaces, fetch }, signal) {
      const ready = join(inboxFolder, inboxKey(path));
      await fetch?.({ key: inboxKey(path) });
      await atItem('/', signal, async () => {
        if (entry.type === 'symlink') {
          await rm(ready, { force: true });
          await symlink(entry.target ?? '', ready);
        }
        await applyAttributes(ready, entry);
      });
      return atItem(path, signal, async (file) => {
        await requireAsFound(disk, file, replaces);
        if (!(await renamed(disk, ready, file))) await placeAcrossVolumes(ready, file, entry);
        return versionOf(await disk.lstat(file));
      });
    },
    settle: (path, entry, found, signal) =>
      atItem(path, signal, async (file) => {
        await requireAsFound(
          disk,
          file,
          entry.type === 'folder' ? { type: 'folder', version: '' } : found,
        );
        await applyAttributes(file, entry);
        return versionOf(await disk.lstat(file));
      }),
  };
  return tree;
}

async function requireAsFound(
  disk: DiskCalls,
  file: string,
  found: Pick<Found, 'type' | 'version' | 'fixed'> | undefined,
): Promise<void> {
  const stats = await disk.lookAt(file);
  if (!stats && !found) return;
  if (!stats || !found) throw changed(file);
  // Removing one of a file's names changes its change time under the others.
  const comparable = found.fixed ? withoutChangeTime : (version: string) => version;
  const same =
    found.type === 'folder'
      ? stats.isDirectory()
      : comparable(versionOf(stats)) === comparable(found.version);
  if (!same) throw changed(file);
}

/** Resolves to false if the two lie on different volumes. */
function renamed(disk: DiskCalls, from: string, to: string): Promise<boolean> {
  return disk.rename(from, to).then(
    () => true,
    (error: unknown) => {
      if (errorCode(error) === 'EXDEV') return false;
      throw error;
    },
  );
}

async function copyDurably(from: string, to: string): Promise<void> {
  await chmod(from, 0o600);
  await copyFile(from, to, constants.COPYFILE_EXCL);
  const handle = await open(to, 'r+');
  await handle.datasync().finally(() => handle.close());
}
