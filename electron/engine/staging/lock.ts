import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { finding, Problem } from '../../../shared/findings.ts';
import { isKnownDead, ownerSchema, thisProcess } from '../process-owner.ts';
import { listAll, type BlobStore } from '../stores/blob-store.ts';
import { isStoreError, unless } from '../stores/store-error.ts';
import { MINUTE, SECOND } from '../units.ts';
import { isDamage, readDocument, serial, writeDocument } from './documents.ts';
import { setPrefix } from './set-definition.ts';

const lockShape = z.object({
  owner: ownerSchema,
  token: z.string(),
  heartbeatAt: z.iso.datetime(),
  expiresAt: z.iso.datetime(),
  released: z.boolean(),
});

const TIMING = { heartbeat: 20 * SECOND, lifetime: 2 * MINUTE };
const RELEASE_PATIENCE = 3 * SECOND;

/** Locks that this process holds. One of its own that is not here was left by a failed release. */
const heldHere = new Set<string>();

export interface SetLock {
  /** Fails with `set-locked` if another extraction has taken over, and fails too if the lock is gone. */
  confirm(signal: AbortSignal): Promise<void>;
  /** Never fails: a lock that cannot be released expires, or dies with its process. */
  release(): Promise<void>;
}

/**
 * Takes a set's lock, or fails with `set-locked`. Locks are numbered and the highest one counts,
 * so taking over is creating the next number. That needs only "create if absent", the one
 * conditional write that folders, S3 and Azure all get right. Times are by the store's clock.
 */
export async function lockSet(
  store: BlobStore,
  setId: string,
  onLost: (reason: Problem) => void,
  signal: AbortSignal,
  timing = TIMING,
): Promise<SetLock> {
  const prefix = `${setPrefix(setId)}locks/`;
  const keyOf = (epoch: number): string => `${prefix}${serial(epoch)}.json`;

  async function epochs(stop: AbortSignal): Promise<number[]> {
    const found: number[] = [];
    for await (const entries of listAll(store, prefix, stop)) {
      found.push(
        ...entries.flatMap(({ key }) => /\/(\d+)\.json$/.exec(key)?.[1] ?? []).map(Number),
      );
    }
    return found;
  }

  const earlier = await epochs(signal);
  const epoch = Math.max(0, ...earlier) + 1;
  if (epoch > 1) await requireFree(store, keyOf(epoch - 1), signal);

  const token = randomUUID();
  let vanished = false;
  const write = (
    state: { ifAbsent?: boolean; released?: boolean },
    stop: AbortSignal,
  ): Promise<void> => {
    const now = store.now();
    const lock: z.infer<typeof lockShape> = {
      owner: thisProcess,
      token,
      heartbeatAt: new Date(now).toISOString(),
      expiresAt: new Date(now + timing.lifetime).toISOString(),
      released: state.released ?? false,
    };
    return writeDocument(store, keyOf(epoch), lock, { ifAbsent: state.ifAbsent }, stop);
  };
  const confirm = async (stop: AbortSignal): Promise<void> => {
    const present = await epochs(stop);
    if (present.some((other) => other > epoch))
      throw locked('Another extraction has taken over this set.');
    if (present.includes(epoch)) return;
    vanished = true;
    const message = `This run's lock is gone from ${store.label}, so its blobs may be too.`;
    throw new Problem(
      finding('store-missing', message, {
        remedy: 'Check that staging is still mounted and that nothing clears it, then run again.',
      }),
    );
  };

  heldHere.add(token);
  try {
    await write({ ifAbsent: true }, signal);
    await confirm(signal);
    for (const old of earlier) await unless(['read-only'], store.remove(keyOf(old), signal));
  } catch (error) {
    heldHere.delete(token);
    throw isStoreError(error, 'exists')
      ? locked('Another extraction of this set has just started.')
      : error;
  }

  const releasing = new AbortController();
  let beating: Promise<void> | undefined;
  const heartbeat = setInterval(() => {
    beating ??= confirm(releasing.signal)
      .then(() => write({}, releasing.signal))
      // If the store is away, the extraction's own requests decide when to give up.
      .catch((error: unknown) => {
        if (error instanceof Problem) onLost(error);
      })
      .finally(() => (beating = undefined));
  }, timing.heartbeat);

  return {
    confirm,
    async release() {
      clearInterval(heartbeat);
      releasing.abort();
      await beating;
      // The lock stays as a marker, so that its number is never given out again.
      if (!vanished)
        await write({ released: true }, AbortSignal.timeout(RELEASE_PATIENCE)).catch(
          () => undefined,
        );
      heldHere.delete(token);
    },
  };
}

const locked = (message: string, remedy?: string): Problem =>
  new Problem(finding('set-locked', message, { remedy }));

async function requireFree(store: BlobStore, key: string, signal: AbortSignal): Promise<void> {
  const lock = await readDocument(store, key, lockShape, signal).catch((error: unknown) => {
    // A damaged lock has no owner to wait for, and the manifest's own condition still guards the set.
    if (!isDamage(error)) throw error;
  });
  if (
    !lock ||
    lock.released ||
    Date.parse(lock.expiresAt) <= store.now() ||
    isKnownDead(lock.owner)
  )
    return;
  const { host, pid } = lock.owner;
  const ownedHere = JSON.stringify(lock.owner) === JSON.stringify(thisProcess);
  if (ownedHere && !heldHere.has(lock.token)) return;
  throw locked(
    `This set is being extracted by process ${String(pid)} on ${host}.`,
    `Wait for that extraction to end, or stop it. If that machine is down, its lock expires at ${lock.expiresAt}.`,
  );
}
