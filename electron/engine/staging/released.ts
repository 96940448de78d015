import * as z from 'zod';
import type { BlobStore } from '../stores/blob-store.ts';
import { chunkKey, isChunkKey, readChunk, writeChunks } from './chunks.ts';
import { isDamage, keysUnder } from './documents.ts';

const RELEASED = 'released/';

/**
 * Notes that something which needed these blobs no longer does. Others still may. It is what tells
 * a blob that has served from one that a pre-copy has put there for an extraction to come.
 * Resolves to the keys of the lists written.
 */
export async function releaseBlobs(
  store: BlobStore,
  names: string[],
  signal: AbortSignal,
): Promise<string[]> {
  const records = names.map((name) => JSON.stringify(name));
  const lists = await writeChunks(store, RELEASED, records, signal);
  return lists.map(({ sha256 }) => chunkKey(RELEASED, sha256));
}

/** A damaged list names nothing, so its blobs stay, as unclaimed. */
export async function* releasedLists(
  store: BlobStore,
  signal: AbortSignal,
): AsyncGenerator<{ key: string; names: string[] }> {
  for (const key of (await keysUnder(store, RELEASED, signal)).filter(isChunkKey)) {
    const names = await readChunk(store, key, z.string(), signal).catch((error: unknown) => {
      if (isDamage(error)) return [];
      throw error;
    });
    yield { key, names };
  }
}
