import { hash } from 'node:crypto';
import * as z from 'zod';
import type { BlobStore } from '../stores/blob-store.ts';
import { sha256Shape } from './chunks.ts';
import { keysUnder, readDocument, writeDocument } from './documents.ts';
import type { Subject } from './lock.ts';

const zipShape = z.object({
  name: z.string(),
  /** The path of the space that it holds. */
  space: z.string(),
  /** Absent from the moment that a write begins until it has ended. */
  written: z
    .object({ digest: sha256Shape, size: z.number().int(), sha256: sha256Shape, stamp: z.string() })
    .optional(),
});
export type ZipRecord = z.infer<typeof zipShape>;

const keysShape = z.object({ keys: z.array(z.tuple([z.string(), z.string()])) });

/** The space exports that a set has written to one target. */
export class SpaceRecords {
  readonly lock: Subject;
  readonly #store: BlobStore;
  readonly #prefix: string;
  readonly #remedy: string;

  constructor(store: BlobStore, targetPrefix: string) {
    this.lock = {
      prefix: `${targetPrefix}locks/`,
      work: 'an ingestion of this set into this target',
    };
    this.#store = store;
    this.#prefix = `${targetPrefix}spaces/`;
    this.#remedy = `Delete "${this.#prefix}" from staging, and ingest with --overwrite.`;
  }

  /** By name. */
  async zips(signal: AbortSignal): Promise<Map<string, ZipRecord>> {
    const zips = new Map<string, ZipRecord>();
    for (const key of await keysUnder(this.#store, `${this.#prefix}zips/`, signal)) {
      const zip = await readDocument(this.#store, key, zipShape, signal, this.#remedy);
      if (zip) zips.set(zip.name, zip);
    }
    return zips;
  }

  note(zip: ZipRecord, signal: AbortSignal): Promise<void> {
    return writeDocument(this.#store, this.#keyOf(zip.name), zip, {}, signal);
  }

  forget(name: string, signal: AbortSignal): Promise<void> {
    return this.#store.remove(this.#keyOf(name), signal);
  }

  /** The new keys of the last ingestion, each after the old one. */
  async newKeys(signal: AbortSignal): Promise<[string, string][]> {
    const key = `${this.#prefix}keys.json`;
    return (await readDocument(this.#store, key, keysShape, signal, this.#remedy))?.keys ?? [];
  }

  noteNewKeys(keys: [string, string][], signal: AbortSignal): Promise<void> {
    return writeDocument(this.#store, `${this.#prefix}keys.json`, { keys }, {}, signal);
  }

  #keyOf(name: string): string {
    return `${this.#prefix}zips/${hash('sha256', name).slice(0, 32)}.json`;
  }
}
