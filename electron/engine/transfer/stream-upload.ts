import { createHash } from 'node:crypto';
import type { BlobStore, Upload } from '../stores/blob-store.ts';
import { SECOND } from '../units.ts';
import { planParts } from './parts.ts';
import { abortUploadsTo } from './resumable-upload.ts';
import { PART_SIZE } from './streamed-parts.ts';

export interface Uploaded {
  size: number;
  sha256: string;
  version: string;
}

/** Writes bytes that are still being made, and of which only a bound on their size is known. */
export async function uploadStream(
  chunks: AsyncIterable<Buffer>,
  { target, key, bytes: bound }: { target: BlobStore; key: string; bytes: number },
  signal: AbortSignal,
): Promise<Uploaded> {
  const partSize = Math.max(
    PART_SIZE,
    planParts(bound, PART_SIZE, target.maxParts / 2)[0]?.length ?? 0,
  );
  const whole = createHash('sha256');
  const receipts: Promise<string>[] = [];
  let upload: Upload | undefined;
  let waiting: Buffer[] = [];
  let [size, sent] = [0, 0];

  /** One part is on its way while the next is made. */
  const send = async (): Promise<void> => {
    await receipts.at(-1);
    upload ??= await target.beginUpload(key, undefined, signal);
    const bytes = Buffer.concat(waiting);
    const part = { index: receipts.length, offset: sent, length: bytes.length };
    const receipt = target.writePart(upload, part, bytes, signal);
    receipt.catch(() => undefined);
    receipts.push(receipt);
    [waiting, sent] = [[], size];
  };
  try {
    for await (const chunk of chunks) {
      if (size - sent >= partSize) await send();
      whole.update(chunk);
      waiting.push(chunk);
      size += chunk.length;
    }
    signal.throwIfAborted();
    if (upload) {
      await send();
      await target.commitUpload(upload, await Promise.all(receipts), signal);
    } else await target.write(key, Buffer.concat(waiting), {}, signal);
  } catch (error) {
    await Promise.allSettled(receipts);
    if (upload)
      await target.abortUpload(upload, AbortSignal.timeout(3 * SECOND)).catch(() => undefined);
    throw error;
  }
  if (upload) await abortUploadsTo(target, key, signal);
  return { size, sha256: whole.digest('hex'), version: (await target.stat(key, signal)).version };
}
