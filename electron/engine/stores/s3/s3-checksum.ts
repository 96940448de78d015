import { crc32 } from 'node:zlib';
import { inSlices } from '../../turns.ts';

export const CRC_HEADER = 'x-amz-checksum-crc32';

/** What the signature has in the place of the body's SHA-256. */
export const UNSIGNED = 'UNSIGNED-PAYLOAD';

export async function crcOf(body: Buffer): Promise<string> {
  let crc = 0;
  await inSlices(body, (slice) => (crc = crc32(slice, crc)));
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(crc);
  return bytes.toString('base64');
}
