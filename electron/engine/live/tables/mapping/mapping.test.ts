import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { conversionFor, isNoDate } from './conversions.ts';
import { parseMapping } from './mapping.ts';

const name = fc.oneof(
  fc.constantFrom('NO', 'null', '1e3', '010', 'constructor'),
  fc.stringMatching(/^[a-zé][\w:# -]{0,8}\w$/),
);
const route = fc.record(
  { to: name, where: name, only: fc.array(name, { minLength: 1 }), copyAtCutover: fc.boolean() },
  { requiredKeys: [], noNullPrototype: true },
);

test('a mapping reads the same as YAML or JSON, with any line ends', () =>
  fc.assert(
    fc.property(
      fc.dictionary(name, fc.array(route, { minLength: 1, maxLength: 2 }), {
        noNullPrototype: true,
        maxKeys: 3,
      }),
      fc.constantFrom('\n', '\r\n', '\r'),
      (tables, end) => {
        for (const text of [
          stringify({ version: 1, tables }),
          JSON.stringify({ version: 1, tables }, null, 2),
        ])
          expect(parseMapping(text.replaceAll('\n', end), 'It')).toEqual({ tables });
      },
    ),
  ));

test('a later version is refused as such', () => {
  expect(() => parseMapping('version: 2\nnew: x', 'It')).toThrow('reads up to 1');
});

test('a date is none exactly when the calendar lacks it', () =>
  fc.assert(
    fc.property(
      fc.oneof(fc.constantFrom(0, 4, 100, 1900, 2000), fc.nat(9999)),
      fc.nat(12),
      fc.constantFrom(0, 1, 28, 29, 30, 31),
      (year, month, day) => {
        const text = [
          String(year).padStart(4, '0'),
          ...[month, day].map((part) => String(part).padStart(2, '0')),
        ].join('-');
        expect(isNoDate(text)).toBe(year === 0 || !new Date(text).toJSON()?.startsWith(text));
      },
    ),
  ));

test('stripping NUL from JSON leaves everything else, such as a backslash before u0000', () =>
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom('\0', '\\', 'u0000', '"', '\x01') }), (text) => {
      const { convert } = conversionFor({ carrier: 'jsonb' }, { nul: 'strip' });
      expect(JSON.parse(convert(JSON.stringify(text)))).toBe(text.replaceAll('\0', ''));
    }),
  ));
