import type { BigIntStats } from 'node:fs';
import { lchown } from 'node:fs/promises';
import type { Entry, EntryAttributes } from '../../staging/entry.ts';
import { textOf, type ContentNode } from '../../staging/node.ts';
import type { DiskCalls } from '../../stores/folder/disk-calls.ts';
import { asIso, forUtimes, fromNanoseconds, parseTime } from './times.ts';

/** A program with these bits runs as its owner, and a copy's owner is whoever ingested it. */
const RUNS_AS_OWNER = 0o6000;

const octal = (mode: number): string => (mode & 0o7777).toString(8).padStart(4, '0');

export function modeOf({ mode }: EntryAttributes): number | undefined {
  return mode !== undefined && /^[0-7]{4}$/.test(mode) ? parseInt(mode, 8) : undefined;
}

export function attributesIn(stats: BigIntStats): EntryAttributes {
  return {
    modified: asIso(fromNanoseconds(stats.mtimeNs)),
    ...(!stats.isSymbolicLink() && { mode: octal(Number(stats.mode)) }),
    owner: `${String(stats.uid)}:${String(stats.gid)}`,
  };
}

/** An object that began as a file has its time and mode in its metadata, as rclone writes them. */
export function fileAttributesOf(node: ContentNode, onModeReduced: () => void): EntryAttributes {
  const time = parseTime(textOf(node, 'metadata:mtime')) ?? parseTime(textOf(node, 'modified'));
  const digits =
    textOf(node, 'mode') ?? /^0?10([0-7]{4})$/.exec(textOf(node, 'metadata:mode') ?? '')?.[1];
  let mode = digits === undefined || node.type === 'symlink' ? undefined : modeOf({ mode: digits });
  if (mode !== undefined && node.type === 'file' && mode & RUNS_AS_OWNER) {
    mode &= ~RUNS_AS_OWNER;
    onModeReduced();
  }
  return {
    ...(time !== undefined && { modified: asIso(time) }),
    ...(mode !== undefined && { mode: octal(mode) }),
  };
}

/** Sets as many as it may, and resolves to the first refusal. Only an undo has an owner to set. */
export async function setAttributes(
  disk: DiskCalls,
  file: string,
  { type, attributes }: Entry,
): Promise<Error | undefined> {
  let refusal: Error | undefined;
  const note = (error: unknown): void => {
    refusal ??= error as Error;
  };
  const [, user, group] = /^(\d{1,10}):(\d{1,10})$/.exec(attributes.owner ?? '') ?? [];
  if (user !== undefined) await lchown(file, Number(user), Number(group)).catch(note);
  const mode = modeOf(attributes);
  if (mode !== undefined && type !== 'symlink')
    await disk.chmod(file, refusal ? mode & ~RUNS_AS_OWNER : mode).catch(note);
  const time = parseTime(attributes.modified);
  if (time !== undefined) await disk.setTimes(file, new Date(), forUtimes(time)).catch(note);
  return refusal;
}
