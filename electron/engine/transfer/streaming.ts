import { createHash, hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { Semaphore } from '../semaphore.ts';
import type {
  Attributes,
  ObjectRef,
  Part,
  ReadableStore,
  ReadResult,
} from '../stores/blob-store.ts';
import { StoreError, unless } from '../stores/store-error.ts';
import { hashInTurns } from '../turns.ts';
import { MIB } from '../units.ts';
import { checkFor, CorruptBlob } from './blob-names.ts';
import { readUnaltered } from './read-unaltered.ts';
import { pipeParts, planParts } from './parts.ts';
import { uploadInParts, type UploadEnds, type UploadInProgress } from './resumable-upload.ts';
import { SpareBuffers } from './spare-buffers.ts';
import { SMALL_ITEM } from './work-queue.ts';

/** A blob up to this size moves in one read and one write, and a larger one in parts of it. */
export const PART_SIZE = 8 * MIB;

/** Small blobs have a budget of their own, so they never wait for large ones' memory. */
const MEMORY = { small: 32 * MIB, large: 128 * MIB };

export type Memory = Record<keyof typeof MEMORY, Semaphore>;
export const newMemory = (): Memory => ({
  small: new Semaphore(MEMORY.small),
  large: new Semaphore(MEMORY.large),
});

export interface BlobJob {
  from: ObjectRef;
  name: string;
  /** Where it goes in the target. */
  key: string;
  advance: (bytes: number) => void;
  /** Rules out a server-side copy. */
  mustHash?: boolean;
  /** For the target's object, in place of the source's own. */
  attributes?: Attributes;
  /** Fail with `exists` rather than replace. It holds only for a blob that moves in one write. */
  ifAbsent?: boolean;
}

interface WholeObject {
  bytes: Buffer;
  sha256: string;
  attributes: Attributes;
}

/** Tells whether a part that an earlier run sent is the one that this run has hashed. */
const checksumOf = (bytes: Buffer): string => `crc32 ${String(crc32(bytes))}`;

/** Reads an object of any size, only to learn its hash. */
export async function digestOf(
  { store, object: { key, size, version } }: { store: ReadableStore; object: ObjectRef },
  algorithm: 'sha256' | 'sha1',
  {
    memory,
    widen = true,
    advance,
  }: { memory: Memory; widen?: boolean; advance: (bytes: number) => void },
  signal: AbortSignal,
): Promise<string> {
  const whole = createHash(algorithm);
  await pipeParts(
    planParts(size, PART_SIZE, Infinity),
    {
      memory: memory.large,
      widen,
      fetch: async (range, stop) => (await store.read(key, { range, version }, stop)).bytes,
      async inOrder(bytes) {
        await hashInTurns(whole, bytes);
        advance(bytes.length);
      },
      deliver: () => Promise.resolve(),
    },
    signal,
  );
  return whole.digest('hex');
}

/** Moves bytes through this machine's memory, hashing them on the way. */
export class Streamer {
  readonly #ends: UploadEnds;
  readonly #widen: boolean;
  readonly #spares = new SpareBuffers(MEMORY.small);
  readonly #memory: Memory;

  /** Under a bandwidth limit, more parts at once would only lose more to an interruption. */
  constructor(ends: UploadEnds, bandwidthLimited: boolean, memory = newMemory()) {
    this.#memory = memory;
    this.#ends = ends;
    this.#widen = !bandwidthLimited;
  }

  /**
   * Fails with `CorruptBlob`, and writes nothing visible, unless the bytes match the name.
   * Resolves to the version that it made, if the target said.
   */
  copy(job: BlobJob, signal: AbortSignal): Promise<string | undefined> {
    if (job.from.size > PART_SIZE) return this.#copyInParts(job, signal);
    return this.#withWhole(job.from, false, signal, async ({ bytes, sha256, attributes }) => {
      const check = checkFor(job.name);
      const actual = check === 'sha1' ? hash('sha1', bytes) : sha256;
      if (check !== 'size' && actual !== job.name) throw new CorruptBlob(job.name, actual);
      const kept = job.attributes ?? (this.#ends.keepAttributes ? attributes : undefined);
      return this.#ends.target.write(
        job.key,
        bytes,
        { sha256, attributes: kept, ifAbsent: job.ifAbsent },
        signal,
      );
    });
  }

  /** Holds an object of at most `PART_SIZE` in memory while `use` runs. No name vouches for its bytes. */
  withUnnamed<T>(
    from: ObjectRef,
    signal: AbortSignal,
    use: (object: WholeObject) => Promise<T>,
  ): Promise<T> {
    return this.#withWhole(from, true, signal, use);
  }

  #withWhole<T>(
    from: ObjectRef,
    isUnnamed: boolean,
    signal: AbortSignal,
    use: (object: WholeObject) => Promise<T>,
  ): Promise<T> {
    const small = from.size <= SMALL_ITEM;
    return this.#memory[small ? 'small' : 'large'].holding(from.size, async () => {
      const into = small ? this.#spares.take(from.size) : undefined;
      const { key, version } = from;
      const read = (): Promise<ReadResult> =>
        this.#ends.source.read(key, { version, into }, signal);
      const { bytes, attributes, sha256 } = await (isUnnamed ? readUnaltered(read, key) : read());
      if (bytes.length !== from.size)
        throw new StoreError('changed', `${key} is no longer the size it was listed with.`);
      const result = await use({
        bytes,
        attributes,
        sha256:
          sha256 ??
          (small
            ? hash('sha256', bytes)
            : (await hashInTurns(createHash('sha256'), bytes)).digest('hex')),
      });
      // After a failure a socket may still be sending from it.
      if (into) this.#spares.give(into);
      return result;
    });
  }

  sha256(from: ObjectRef, advance: (bytes: number) => void, signal: AbortSignal): Promise<string> {
    return digestOf(
      { store: this.#ends.source, object: from },
      'sha256',
      { memory: this.#memory, widen: this.#widen, advance },
      signal,
    );
  }

  #copyInParts(job: BlobJob, signal: AbortSignal): Promise<string | undefined> {
    const { from, name, advance } = job;
    const { target } = this.#ends;
    const parts = planParts(from.size, PART_SIZE, target.maxParts);
    const check = checkFor(name);
    const fill = async (progress: UploadInProgress): Promise<void> => {
      const whole = check === 'size' ? undefined : createHash(check);
      await pipeParts(
        parts,
        {
          memory: this.#memory.large,
          widen: this.#widen,
          // A hash cannot be saved half way, so kept parts are read again, but not sent again.
          fetch: async (part, stop) =>
            (await this.#readBack(progress, part, stop)) ?? this.#readPart(from, part, stop),
          async inOrder(bytes) {
            if (whole) await hashInTurns(whole, bytes);
          },
          async deliver(part, bytes, stop) {
            const checksum = checksumOf(bytes);
            if (progress.kept(part)?.checksum !== checksum) {
              const receipt = await target.writePart(progress.upload, part, bytes, stop);
              progress.finished({ part: part.index, receipt, checksum });
            }
            advance(part.length);
          },
        },
        signal,
      );
      const actual = whole?.digest('hex') ?? name;
      if (actual !== name) throw new CorruptBlob(name, actual);
    };
    return uploadInParts(this.#ends, { ...job, parts, route: 'streamed' }, fill, signal);
  }

  async #readPart({ key, version }: ObjectRef, range: Part, signal: AbortSignal): Promise<Buffer> {
    return (await this.#ends.source.read(key, { range, version }, signal)).bytes;
  }

  /** Takes a kept part from the target's own disk. One that is damaged there is marked to be sent again. */
  async #readBack(
    progress: UploadInProgress,
    part: Part,
    signal: AbortSignal,
  ): Promise<Buffer | undefined> {
    const { readPart } = this.#ends.target;
    const kept = progress.kept(part);
    if (!kept || !readPart) return undefined;
    const bytes = await unless(['changed', 'not-found'], readPart(progress.upload, part, signal));
    if (bytes && checksumOf(bytes) === kept.checksum) return bytes;
    progress.finished({ ...kept, checksum: null });
    return undefined;
  }
}
