import type { Entry, EntryAttributes } from '../../staging/entry.ts';
import type { ContentNode } from '../../staging/node.ts';
import type { BlobStore, ObjectRef } from '../../stores/blob-store.ts';
import type { NameRules } from '../../stores/probe.ts';
import type { BlobJob } from '../../transfer/streaming.ts';

/** What is at a path of the target. */
export interface Found {
  path: string;
  /** An `opaque` item cannot be read or copied, so neither it nor what it hides is ever touched. */
  type: Entry['type'] | 'opaque';
  size: number;
  /** Changes whenever a file's bytes do. */
  version: string;
  /** A link's text. */
  target?: string;
  /** Absent where a listing does not give them. */
  attributes?: EntryAttributes;
  /** Its attributes cannot be changed in place, or not without changing another name's too. */
  fixed?: true;
  /** Why it is opaque. */
  reason?: string;
  /** Set once its content is known. */
  sha256?: string;
}

/** Copies a file's blob into the tree's inbox, and resolves to the version that it got there. */
export type Fetch = (
  to: Pick<BlobJob, 'key' | 'attributes' | 'ifAbsent'>,
) => Promise<string | undefined>;

/**
 * A folder or a bucket prefix, seen as files, folders and links at node paths.
 *
 * - Links are never followed, so nothing outside the root is read or written.
 * - A file or link appears whole, with its attributes, or not at all.
 * - A call that is given what was found fails with `changed` if that is no longer what is there.
 * - Failures are `StoreError`s.
 */
export interface Tree {
  readonly label: string;
  /** Reads the files. A key is a path without its first slash. */
  readonly store: BlobStore;
  /** Where `put` has blobs copied to. */
  readonly inbox: BlobStore;
  /** Whether folders are things of their own, with times that follow their children. */
  readonly hasFolders: boolean;

  /** Tells this tree from another that had or has the same address, where that can happen. */
  identity(): Promise<string | undefined>;
  refusal(key: string): string | undefined;
  /** Leaves no trace. */
  nameRules(signal: AbortSignal): Promise<NameRules>;
  /** The attributes that it keeps of a node, or undefined if it cannot hold that type. */
  attributesFor(node: ContentNode): EntryAttributes | undefined;
  /** What a folder needs besides, if nothing lies in it. */
  readonly whenEmpty: EntryAttributes;
  differs(actual: EntryAttributes, wanted: Entry): boolean;

  /** Yields all at and below the roots, and their ancestors. It fails rather than miss one. */
  scan(roots: string[], signal: AbortSignal): AsyncIterable<Found[]>;
  attributesOf(found: Found, signal: AbortSignal): Promise<EntryAttributes>;

  /** Lets a read-only folder's children change, until it is settled. */
  unlock(folder: Found, signal: AbortSignal): Promise<void>;
  /** `remove`, `makeFolder` and `put` may be called only between these two. */
  open(signal: AbortSignal): Promise<void>;
  close(signal: AbortSignal): Promise<void>;
  /** A folder must be empty. Resolves to true if the file is held for a `put` at `movingTo`. */
  remove(found: Found, movingTo: string | undefined, signal: AbortSignal): Promise<boolean>;
  /** It is complete only once it is settled. */
  makeFolder(path: string, entry: Entry, signal: AbortSignal): Promise<void>;
  /** Writes a file or link, and resolves to its version. Links and held files need no `fetch`. */
  put(
    item: { path: string; entry: Entry; replaces: Found | undefined; fetch: Fetch | undefined },
    signal: AbortSignal,
  ): Promise<string>;
  /** Sets a folder's attributes, or those of an item that is not `fixed`. Resolves to its version. */
  settle(
    path: string,
    entry: Entry,
    found: Found | undefined,
    signal: AbortSignal,
  ): Promise<string>;
}

export const refOf = ({ path, size, version }: Found): ObjectRef => ({
  key: path.slice(1),
  size,
  version,
});

export const opaque = (path: string, reason: string): Found => ({
  path,
  type: 'opaque',
  size: 0,
  version: '',
  reason,
});

/** Whether what was found provably has an entry's type and content. */
export function holds(found: Found, entry: Entry | null | undefined): boolean {
  if (found.type !== entry?.type) return false;
  if (found.type === 'symlink') return found.target === entry.target;
  return (
    found.type === 'folder' || (found.sha256 !== undefined && found.sha256 === entry.blob?.name)
  );
}
