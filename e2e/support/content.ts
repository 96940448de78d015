import { createCipheriv, hash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';

export const MIB = 1024 * 1024;

export const sha256 = (bytes) => hash('sha256', bytes);

/** The same incompressible bytes for the same seed. */
export function randomBytes(seed, size) {
  return createCipheriv(
    'aes-128-ctr',
    hash('md5', String(seed), 'buffer'),
    Buffer.alloc(16),
  ).update(Buffer.alloc(size));
}

export function blob(seed, size = 1000) {
  const bytes = randomBytes(seed, size);
  return { name: sha256(bytes), bytes };
}

export const blobs = (count, size) =>
  Array.from({ length: count }, (_, index) => blob(index, size));

/** A name that ends in a slash is an empty folder. */
export function writeTree(root, files) {
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(root, name);
    mkdirSync(name.endsWith('/') ? file : path.dirname(file), { recursive: true });
    if (!name.endsWith('/')) writeFileSync(file, content);
  }
  return root;
}
