import type { Logger } from 'pino';
import type { CopyRoute } from '../../../shared/runs.ts';
import type { FinishedPart, JournalEntry, UploadJournal } from '../state/upload-journal.ts';
import type {
  Attributes,
  BlobStore,
  ObjectRef,
  Part,
  ReadableStore,
  Upload,
} from '../stores/blob-store.ts';
import { isItemError, isStoreError, StoreError, unless } from '../stores/store-error.ts';
import { CorruptBlob } from './blob-names.ts';

export interface UploadEnds {
  source: ReadableStore;
  target: BlobStore;
  journal: UploadJournal;
  keepAttributes: boolean;
  log: Logger;
}

interface UploadJob {
  from: ObjectRef;
  key: string;
  parts: Part[];
  route: CopyRoute;
  attributes?: Attributes;
}

export interface UploadInProgress {
  upload: Upload;
  /** The part as an earlier run finished it, if the target still holds it. */
  kept(part: Part): FinishedPart | undefined;
  finished(part: FinishedPart): void;
}

/**
 * Lets `fill` supply an upload's parts, then commits it. Finished parts survive a stop, a crash
 * or a lost store, and are offered to the next attempt at the same source bytes. If `fill` finds
 * the blob corrupt or changed, the parts are discarded and nothing becomes visible. Resolves to the
 * version that the target then shows.
 */
export async function uploadInParts(
  ends: UploadEnds,
  { from, key, parts, route, attributes }: UploadJob,
  fill: (progress: UploadInProgress) => Promise<void>,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { source, target, journal } = ends;
  const plan = JSON.stringify([
    source.label,
    from.key,
    from.version,
    parts[0]?.length,
    route,
    attributes,
  ]);
  const entry =
    (await resume(ends, key, plan, signal)) ??
    journal.begin(
      await target.beginUpload(
        key,
        attributes ?? (await attributesFor(ends, from, signal)),
        signal,
      ),
      route,
      plan,
    );
  const done = new Map(entry.parts.map((part) => [part.part, part]));
  try {
    await fill({
      upload: entry.upload,
      kept: (part) => done.get(part.index),
      finished(part) {
        done.set(part.part, part);
        journal.record(entry, part);
      },
    });
    const version = await commit(
      target,
      entry.upload,
      parts.map((part) => done.get(part.index)?.receipt ?? ''),
      from.size,
      signal,
    );
    journal.forget(entry);
    return version;
  } catch (error) {
    const useless =
      error instanceof CorruptBlob || isStoreError(error, 'changed', 'not-found', 'rejected');
    if (useless || (done.size === 0 && !signal.aborted && isItemError(error)))
      await discard(ends, entry, signal);
    throw error;
  }
}

async function resume(
  ends: UploadEnds,
  key: string,
  plan: string,
  signal: AbortSignal,
): Promise<JournalEntry | undefined> {
  const entry = ends.journal.find(key);
  if (!entry) return undefined;
  const receipts = entry.parts.map((part) => part.receipt);
  const held =
    entry.plan === plan
      ? await unless(
          ['not-found', 'denied', 'rejected'],
          ends.target.keptParts(entry.upload, receipts, signal),
        )
      : undefined;
  if (!held) {
    await discard(ends, entry, signal);
    return undefined;
  }
  ends.log.info({ key, keptParts: held.length }, 'Resuming inside a blob');
  const stillHeld = new Set(held);
  return { ...entry, parts: entry.parts.filter((part) => stillHeld.has(part.receipt)) };
}

async function discard(
  { target, journal }: UploadEnds,
  entry: JournalEntry,
  signal: AbortSignal,
): Promise<void> {
  await unless(['read-only', 'rejected'], target.abortUpload(entry.upload, signal));
  journal.forget(entry);
}

async function attributesFor(
  ends: UploadEnds,
  from: ObjectRef,
  signal: AbortSignal,
): Promise<Attributes | undefined> {
  return ends.keepAttributes ? (await ends.source.stat(from.key, signal)).attributes : undefined;
}

async function commit(
  target: BlobStore,
  upload: Upload,
  receipts: string[],
  size: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  let refusal: StoreError | undefined;
  try {
    await target.commitUpload(upload, receipts, signal);
  } catch (error) {
    // An attempt whose answer was lost, or a rival with the same blob, may have committed already.
    if (!isStoreError(error, 'not-found', 'rejected')) throw error;
    refusal = error;
  }
  const landed = await unless(['not-found', 'denied'], target.stat(upload.key, signal));
  if (landed ? landed.size === size : !refusal) return landed?.version;
  if (!refusal) await target.remove(upload.key, signal);
  throw new StoreError(
    'rejected',
    refusal?.message ?? `${target.label} joined the parts to the wrong size.`,
  );
}
