import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCfg, parseConfig } from './osgi-config.ts';

const felix = (value) =>
  value
    .replace(/[\\" =]/g, '\\$&')
    .replace(/\p{Cc}/gu, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, '0')}`);

test('reads back any settings as Felix writes them, whatever the line ends', async () => {
  const settings = fc.dictionary(
    fc.stringMatching(/^[a-z:][\w.:]{0,12}$/),
    fc.string({ unit: 'binary' }),
  );
  await fc.assert(
    fc.property(settings, fc.constantFrom('\n', '\r\n', '\r'), (all, end) => {
      const lines = Object.entries(all).map(([key, value]) => `${key}="${felix(value)}"`);
      expect(parseConfig(['# path="not this"', ...lines].join(end))).toEqual(
        new Map(Object.entries(all)),
      );
    }),
  );
});

test('takes typed values, lists, and what admins type by hand', () => {
  const text =
    'a=B"true"\n  b = "x=y z" \nc=I[ \\\n "1", \\\n "2", \\\n]\nd=bare value \ne=("p","q")';
  expect(Object.fromEntries(parseConfig(text))).toEqual({
    a: 'true',
    b: 'x=y z',
    c: '1',
    d: 'bare value',
    e: 'p',
  });
  expect(Object.fromEntries(parseCfg('# note\r\npath : C:\\\\blobs \r\n'))).toEqual({
    path: 'C:\\blobs',
  });
});
