import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { fromAzureName, toAzureName } from './metadata-names.ts';

test('any header name becomes an identifier, and comes back', async () => {
  const names = fc
    .array(fc.constantFrom('a', '1', '_', '-', '.', 'x', '2d', '_x2d_', 'x5f', '~'), {
      minLength: 1,
    })
    .map((pieces) => pieces.join(''));
  await fc.assert(
    fc.property(names, (name) => {
      expect(toAzureName(name)).toMatch(/^[a-z_]\w*$/);
      expect(fromAzureName(toAzureName(name))).toBe(name);
    }),
    { numRuns: 5000 },
  );
});

test('ordinary names are left as they are', () => {
  expect(['owner', 'last_modified', 'hdi_isfolder'].map(toAzureName)).toEqual([
    'owner',
    'last_modified',
    'hdi_isfolder',
  ]);
  expect(fromAzureName('a_x41_')).toBe('a_x41_');
});
