import { hash } from 'node:crypto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  INDEX_ROOM,
  indexFor,
  indexRangeOf,
  membersIn,
  PACK_LIMITS,
  PACKED_BELOW,
} from './pack-format.ts';

const SEEDED = { seed: 20261226 };
const members = fc.array(
  fc.tuple(
    fc.string().map((text) => hash('sha256', text)),
    fc.nat(PACKED_BELOW - 1),
  ),
  { minLength: 1 },
);

test("an index is found by its pack's key and size, and reads back the same", async () => {
  await fc.assert(
    fc.property(members, (written) => {
      const { key, index } = indexFor(written);
      const offset = written.reduce((sum, [, size]) => sum + size, 0);
      const size = offset + index.length;
      expect(indexRangeOf({ key, size, version: '' })).toEqual({ offset, length: index.length });
      expect(membersIn(index, key, 'staging')).toEqual(written);
    }),
    SEEDED,
  );
});

test('an index with any bit flipped, or under a key with another offset, is not believed', async () => {
  await fc.assert(
    fc.property(members, fc.nat(), fc.nat(7), (written, place, bit) => {
      const { key, index } = indexFor(written);
      expect(membersIn(index, key.replace('.pack', '1.pack'), 'staging')).toBeUndefined();
      index[place % index.length] ^= 1 << bit;
      expect(membersIn(index, key, 'staging')).toBeUndefined();
    }),
    SEEDED,
  );
});

test('the largest index fits the room that is kept for it', () => {
  const full = Array(PACK_LIMITS.blobs).fill(['f'.repeat(64), PACKED_BELOW - 1]);
  expect(indexFor(full).index.length).toBeLessThan(INDEX_ROOM);
});
