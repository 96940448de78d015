import type { CopiedBlob } from '../runs/run-store.ts';
import type { BlobStore } from '../stores/blob-store.ts';
import { StoreError, unless } from '../stores/store-error.ts';
import type { Copier } from './copier.ts';
import type { BlobJob } from './streaming.ts';

/** Like `copier.copy`, but it asks the target what a one-request server-side copy left there. */
export async function copyConfirmed(
  copier: Copier,
  target: BlobStore,
  job: BlobJob,
  signal: AbortSignal,
): Promise<CopiedBlob> {
  const copied = await copier.copy(job, signal);
  if (copied.confirmed) return copied;
  const landed = await unless(['not-found'], target.stat(job.key, signal));
  if (landed?.size === copied.size) return copied;
  await target.remove(job.key, signal);
  throw new StoreError('rejected', `A server-side copy did not leave it whole in ${target.label}.`);
}
