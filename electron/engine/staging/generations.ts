import { hash } from 'node:crypto';
import { promisify } from 'node:util';
import zlib from 'node:zlib';
import * as z from 'zod';
import { finding, Problem } from '../../../shared/findings.ts';
import { listAll, type BlobStore } from '../stores/blob-store.ts';
import { isStoreError, StoreError, unless } from '../stores/store-error.ts';
import { MIB } from '../units.ts';
import { damaged, parseJson, readDocument, serial, writeDocument } from './documents.ts';
import { nodeShape, type ContentNode } from './node.ts';
import { definitionShape, setPrefix } from './set-definition.ts';

const gzip = promisify(zlib.gzip);
const gunzip = promisify(zlib.gunzip);

const CHUNK_TEXT = 4 * MIB;
const MAX_CHUNK_TEXT = 256 * MIB;

const manifestShape = z.object({
  generation: z.number().int().positive(),
  createdAt: z.string(),
  set: definitionShape,
  /** False when some of the source could not be read. Nothing may be deleted on its strength. */
  complete: z.boolean(),
  chunks: z.array(
    z.object({ sha256: z.string().regex(/^[0-9a-f]{64}$/), nodes: z.number().int() }),
  ),
});
export type Manifest = z.infer<typeof manifestShape>;
type Chunk = Manifest['chunks'][number];

/** One set's node index in a container. A generation exists once its manifest does, and never changes. */
export class Generations {
  readonly #store: BlobStore;
  readonly #prefix: string;

  constructor(store: BlobStore, setId: string) {
    this.#store = store;
    this.#prefix = `${setPrefix(setId)}nodes/`;
  }

  /** 0 when nothing has been committed. */
  async latestNumber(signal: AbortSignal): Promise<number> {
    const committed = (await this.#objects(signal)).filter(
      ({ key, generation }) => key === this.#manifestKey(generation),
    );
    return committed.reduce((latest, { generation }) => Math.max(latest, generation), 0);
  }

  async manifest(generation: number, signal: AbortSignal): Promise<Manifest> {
    const key = this.#manifestKey(generation);
    const manifest = await readDocument(this.#store, key, manifestShape, signal);
    if (manifest?.generation !== generation)
      throw damaged(this.#store, key, 'is missing or misplaced');
    return manifest;
  }

  /** Yields a chunk at a time, in order of path. Each is checked against the manifest first. */
  async *nodes(
    { generation, chunks }: Manifest,
    signal: AbortSignal,
  ): AsyncGenerator<ContentNode[]> {
    for (const chunk of chunks) {
      const key = this.#chunkKey(generation, chunk);
      const found = await unless(['not-found'], this.#store.read(key, {}, signal));
      if (!found) throw damaged(this.#store, key, 'is missing');
      if (hash('sha256', found.bytes) !== chunk.sha256)
        throw damaged(this.#store, key, 'does not match its hash');
      const text = await gunzip(found.bytes, { maxOutputLength: MAX_CHUNK_TEXT }).catch(() => '');
      const nodes = z
        .array(nodeShape)
        .safeParse(text.toString().trimEnd().split('\n').map(parseJson)).data;
      if (nodes?.length !== chunk.nodes)
        throw damaged(this.#store, key, 'does not hold valid nodes');
      yield nodes;
    }
  }

  /** Writes records, one JSON node each, as chunks. They mean nothing until `commit`. */
  async writeChunks(
    generation: number,
    records: Iterable<string>,
    signal: AbortSignal,
  ): Promise<Chunk[]> {
    const chunks: Chunk[] = [];
    for (const lines of inChunks(records)) {
      const bytes = await gzip(`${lines.join('\n')}\n`);
      const chunk = { sha256: hash('sha256', bytes), nodes: lines.length };
      await this.#store.write(
        this.#chunkKey(generation, chunk),
        bytes,
        { sha256: chunk.sha256 },
        signal,
      );
      chunks.push(chunk);
    }
    return chunks;
  }

  /** Of two extractions that both think they hold the lock, only one gets past this. */
  async commit(manifest: Manifest, signal: AbortSignal): Promise<void> {
    try {
      await writeDocument(
        this.#store,
        this.#manifestKey(manifest.generation),
        manifest,
        { ifAbsent: true },
        signal,
      );
    } catch (error) {
      if (!isStoreError(error, 'exists')) throw error;
      const remedy = 'Run again. The blobs that this run staged are kept.';
      throw new Problem(
        finding('set-locked', 'Another extraction of this set committed first.', { remedy }),
      );
    }
  }

  /**
   * Removes the generations before `oldestKept`, and chunks that interrupted attempts left in the
   * current one. Resolves to the reason if the store would not allow it.
   */
  async sweep(
    current: Manifest,
    oldestKept: number,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { generation: now, chunks } = current;
    const needed = new Set([
      this.#manifestKey(now),
      ...chunks.map((chunk) => this.#chunkKey(now, chunk)),
    ]);
    try {
      const unwanted = (await this.#objects(signal)).filter(
        ({ key, generation }) =>
          generation < oldestKept || (generation === now && !needed.has(key)),
      );
      // Manifests go first, so that no generation is ever seen with chunks missing.
      unwanted.sort((a, b) => Number(b.key.endsWith('.json')) - Number(a.key.endsWith('.json')));
      for (const { key } of unwanted) await this.#store.remove(key, signal);
      return undefined;
    } catch (error) {
      if (error instanceof StoreError || signal.aborted) return (error as Error).message;
      throw error;
    }
  }

  async #objects(signal: AbortSignal): Promise<{ key: string; generation: number }[]> {
    const objects = [];
    for await (const entries of listAll(this.#store, this.#prefix, signal)) {
      for (const entry of entries) {
        if (entry.type === 'unreadable') throw new StoreError('unreadable', entry.reason);
        const digits = /^(\d+)\/./.exec(entry.key.slice(this.#prefix.length))?.[1];
        if (entry.type === 'object' && digits)
          objects.push({ key: entry.key, generation: Number(digits) });
      }
    }
    return objects;
  }

  #manifestKey(generation: number): string {
    return `${this.#prefix}${serial(generation)}/manifest.json`;
  }

  #chunkKey(generation: number, { sha256 }: Chunk): string {
    return `${this.#prefix}${serial(generation)}/${sha256}.jsonl.gz`;
  }
}

function* inChunks(records: Iterable<string>): Generator<string[]> {
  let lines: string[] = [];
  let length = 0;
  for (const record of records) {
    lines.push(record);
    length += record.length;
    if (length < CHUNK_TEXT) continue;
    yield lines;
    lines = [];
    length = 0;
  }
  if (lines.length > 0) yield lines;
}
