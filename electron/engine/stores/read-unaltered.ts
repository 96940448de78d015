import { hash } from 'node:crypto';
import type { ReadResult } from '../stores/blob-store.ts';
import { StoreError } from '../stores/store-error.ts';

const MOST_READS = 4;

/**
 * Reads a whole object that has no name to check it by. Where the store's MD5 does not fit, either
 * the bytes were altered on the way or that is no MD5, so they are taken once two reads agree.
 */
export async function readUnaltered(
  read: () => Promise<ReadResult>,
  key: string,
): Promise<ReadResult> {
  const seen = new Set<string>();
  while (seen.size < MOST_READS) {
    const result = await read();
    if (!result.likelyMd5) return result;
    const md5 = hash('md5', result.bytes);
    if (md5 === result.likelyMd5 || seen.has(md5)) return result;
    seen.add(md5);
  }
  throw new StoreError('faulted', `Each read of ${key} gave other bytes.`, {
    remedy: 'Something on the way alters them. Use https, and check any proxy.',
  });
}
