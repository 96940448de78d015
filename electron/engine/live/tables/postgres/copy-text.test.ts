import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { copyTextOf, rowsOfCopyText } from './copy-text.ts';

const value = fc.option(fc.string({ unit: fc.constantFrom(...'\\\t\n\r.Nnbé😀\ufeff') }));

test('rows read back as they were written, wherever the bytes are split', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.tuple(value, value)),
      fc.integer({ min: 1, max: 20 }),
      async (rows, size) => {
        const bytes = Buffer.from(copyTextOf(rows, [1, 0]));
        const pieces = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
          bytes.subarray(at * size, (at + 1) * size),
        );
        expect(
          (await Array.fromAsync(rowsOfCopyText(pieces.map((text) => ({ text }))))).flat(),
        ).toEqual(rows.map((row) => row.toReversed()));
      },
    ),
  ));
