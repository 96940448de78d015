import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { PrecopyParts } from './precopy-parts.ts';

const hex = (value) => value.toString(16).padStart(2, '0');

test('every name is in exactly one part, whichever blobs were seen', async () => {
  await fc.assert(
    fc.property(
      fc.array(fc.tuple(fc.nat(255), fc.nat(20_000_000)), { maxLength: 400, size: 'max' }),
      (blobs) => {
        const splitter = new PrecopyParts();
        for (const [start, size] of blobs) splitter.add({ name: `${hex(start)}ff`, size });
        const prefixes = splitter.parts().flat();
        const owners = (name) => prefixes.filter((prefix) => name.startsWith(prefix)).length;
        expect(new Set(Array.from({ length: 256 }, (_, start) => owners(hex(start))))).toEqual(
          new Set([1]),
        );
      },
    ),
    { numRuns: 100 },
  );
});
