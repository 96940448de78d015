import fs from 'node:fs';
import { promisify } from 'node:util';
import type { ByteRange } from '../blob-store.ts';
import { StoreError } from '../store-error.ts';
import { sizeInVersion, versionOf } from './walk.ts';

// These cost less than fs/promises, which builds a FileHandle for each file.
const open = promisify(fs.open);
const read = promisify(fs.read);
const fstat = promisify(fs.fstat);
const close = promisify(fs.close);

/** A file swapped for a link is not followed, and one swapped for a pipe cannot block the open. */
const READ_FLAGS = fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK;

/** Reads a file or a range of it. The version is checked after the read, so it covers every byte. */
export async function readPinned(
  file: string,
  { range, version }: { range?: ByteRange; version?: string },
): Promise<Buffer> {
  const descriptor = await open(file, READ_FLAGS);
  try {
    const { offset, length } = range ?? { offset: 0, length: await wholeSize(descriptor, version) };
    const bytes = Buffer.allocUnsafe(length);
    let filled = 0;
    while (filled < length) {
      const { bytesRead } = await read(descriptor, bytes, filled, length - filled, offset + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    const moved =
      version !== undefined && version !== versionOf(await fstat(descriptor, { bigint: true }));
    if (moved || filled < length)
      throw new StoreError('changed', `${file} changed while it was being read.`);
    return bytes;
  } finally {
    await close(descriptor);
  }
}

/** A file that has grown since it was listed is not read whole only to be refused. */
async function wholeSize(descriptor: number, version: string | undefined): Promise<number> {
  return version === undefined ? (await fstat(descriptor)).size : sizeInVersion(version);
}

/** Writes into an existing file, and returns once the bytes are on the disk. */
export async function writeInto(file: string, bytes: Buffer, offset: number): Promise<void> {
  const handle = await fs.promises.open(file, 'r+');
  try {
    for (let done = 0; done < bytes.length;) {
      done += (await handle.write(bytes, done, bytes.length - done, offset + done)).bytesWritten;
    }
    await handle.datasync();
  } finally {
    await handle.close();
  }
}
