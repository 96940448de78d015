import { crc32 } from 'node:zlib';

export const CRC_HEADER = 'x-amz-checksum-crc32';

/** What the signature has in the place of the body's SHA-256. */
export const UNSIGNED = 'UNSIGNED-PAYLOAD';

export function crcOf(body: Buffer): string {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(crc32(body));
  return bytes.toString('base64');
}
