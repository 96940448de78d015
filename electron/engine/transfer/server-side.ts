import { StoreError } from '../stores/store-error.ts';
import { MIB } from '../units.ts';
import { forEachPart, planParts } from './parts.ts';
import { uploadInParts, type UploadEnds, type UploadInProgress } from './resumable-upload.ts';
import { PART_SIZE } from './streamed-parts.ts';
import type { BlobJob } from './streaming.ts';

/** These parts pass through no memory here, so they can be larger than streamed ones. */
const SERVER_PART_SIZE = 32 * MIB;

/** Resolves to whether the target's size has been confirmed. If not, the caller must do it. */
export type ServerSideCopy = (job: BlobJob, signal: AbortSignal) => Promise<{ confirmed: boolean }>;

/** Returns undefined where the target's service has no way to fetch from the source. */
export function serverSideCopy(ends: UploadEnds): ServerSideCopy | undefined {
  const { source, target } = ends;
  const { sharing } = source;
  const { serverCopy } = target;
  if (!sharing || !serverCopy?.accepts(sharing.origin)) return undefined;

  return async (job, signal) => {
    const { from, key, advance } = job;
    if (serverCopy.whole && ends.keepAttributes && from.size <= SERVER_PART_SIZE) {
      await serverCopy.whole(sharing.share(from), key, signal);
      return { confirmed: false };
    }
    const parts = planParts(from.size, SERVER_PART_SIZE, target.maxParts);
    const fill = async (progress: UploadInProgress): Promise<void> => {
      await forEachPart(
        parts,
        true,
        async (part, stop) => {
          if (!progress.kept(part)) {
            const receipt = await serverCopy.part(sharing.share(from), progress.upload, part, stop);
            progress.finished({ part: part.index, receipt, checksum: null });
          }
          advance(part.length);
        },
        signal,
      );
      // Not every service can pin the source, and parts of two versions must never be joined.
      if (from.size > PART_SIZE && (await source.stat(from.key, signal)).version !== from.version) {
        throw new StoreError('changed', `${from.key} changed while it was being copied.`);
      }
    };
    await uploadInParts(ends, { ...job, parts, route: 'serverSide' }, fill, signal);
    return { confirmed: true };
  };
}
