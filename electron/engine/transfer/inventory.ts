import { forEachRow, numberFrom, type Db, type Statement } from '../state/database.ts';
import { listAll, type BlobStore } from '../stores/blob-store.ts';
import { recogniseKey, keyOf, type Layout } from '../stores/layouts.ts';

/**
 * The blobs that a store holds in one layout, with their sizes, kept in the scratch database's
 * `inventory` table.
 */
export class Inventory {
  /** How many objects the last listing had. */
  listed = 0;
  /** How many blobs it had in each other layout. */
  readonly inOtherLayouts = new Map<Layout, number>();
  readonly #scratch: Db;
  readonly #put: Statement;
  readonly #get: Statement<number>;
  readonly #version: Statement<string>;
  readonly #forget: Statement;

  constructor(scratch: Db) {
    scratch.exec(
      'CREATE TABLE inventory (name TEXT PRIMARY KEY, size INTEGER, version TEXT) WITHOUT ROWID',
    );
    this.#scratch = scratch;
    this.#put = scratch.prepare('INSERT OR REPLACE INTO inventory VALUES (?, ?, ?)');
    this.#forget = scratch.prepare('DELETE FROM inventory WHERE name = ?');
    this.#version = scratch
      .prepare<unknown[], string>('SELECT version FROM inventory WHERE name = ? AND size = ?')
      .pluck();
    this.#get = scratch
      .prepare<unknown[], number>('SELECT size FROM inventory WHERE name = ?')
      .pluck();
  }

  /** Replaces what is known with a fresh listing of all under `prefix`. */
  async load(store: BlobStore, prefix: string, layout: Layout, signal: AbortSignal): Promise<void> {
    this.#scratch.exec('DELETE FROM inventory');
    this.inOtherLayouts.clear();
    this.listed = 0;
    for await (const entries of listAll(store, prefix, signal)) {
      this.listed += entries.length;
      this.#scratch.transaction(() => {
        for (const entry of entries) {
          if (entry.type !== 'object') continue;
          const key = entry.key.slice(prefix.length);
          const found = recogniseKey(key);
          if (found.type !== 'blob') continue;
          if (keyOf(found.name, layout) === key)
            this.#put.run(found.name, entry.size, entry.version);
          else if (found.layout !== layout) {
            this.inOtherLayouts.set(found.layout, (this.inOtherLayouts.get(found.layout) ?? 0) + 1);
          }
        }
      })();
    }
  }

  /** The version that was listed, if the blob is there at this size. */
  versionOf({ name, size }: { name: string; size: number }): string | undefined {
    return this.#version.get(name, size);
  }

  sizeOf(name: string): number | undefined {
    return this.#get.get(name);
  }

  /** Whether any blob is named by something other than its SHA-256. */
  hasForeignNames(): boolean {
    return (
      numberFrom(this.#scratch, 'SELECT 1 FROM inventory WHERE length(name) <> 64 LIMIT 1') > 0
    );
  }

  forget(name: string): void {
    this.#forget.run(name);
  }

  forEach(
    visit: (blob: { name: string; size: number }) => void,
    signal: AbortSignal,
  ): Promise<void> {
    const query = this.#scratch.prepare<
      unknown[],
      { position: string; name: string; size: number }
    >('SELECT name AS position, name, size FROM inventory WHERE name > ? ORDER BY name LIMIT ?');
    return forEachRow(query, visit, signal);
  }
}
