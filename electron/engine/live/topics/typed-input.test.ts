import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCluster } from './address.ts';
import { parseSeekPoint } from './moves/seek-point.ts';
import { isSelected, matches, patternsIn } from './selection.ts';

test('a cluster is read however it is pasted, and is encrypted unless it is on this computer', () => {
  for (const typed of [
    'a.example:9092,b.example:9093',
    ' "A.example:9092, b.example:9093," ',
    'KAFKA://a.example b.example:9093/',
  ])
    expect(parseCluster(typed)).toMatchObject({
      label: 'kafka://a.example:9092,b.example:9093',
      tls: 'verify-full',
    });
  expect(parseCluster('[::1]:9092,localhost:1')).toMatchObject({
    label: 'kafka://[::1]:9092,localhost:1',
    tls: 'disable',
  });
});

test('any password comes back out of its address, and is in no label and no refusal', async () => {
  await fc.assert(
    fc.property(fc.string({ unit: 'grapheme', minLength: 1 }), (some) => {
      const password = `secret${some}`;
      const { text, label } = parseCluster(
        `kafka://me:${encodeURIComponent(password)}@host?sasl=scram-sha-256`,
      );
      expect([label, parseCluster(text).sasl]).toEqual([
        'kafka://me@host:9092?sasl=scram-sha-256',
        { mechanism: 'scram-sha-256', user: 'me', password },
      ]);
      for (const wrong of [
        `kafka://me:/${password}@host`,
        `me:${password}@host:1`,
        `kafka://me:${password}@host?x=1`,
      ])
        expect(() => parseCluster(wrong)).toThrow(
          expect.objectContaining({
            field: undefined,
            message: expect.not.stringContaining('secret'),
          }),
        );
    }),
    { seed: 9 },
  );
});

test('a pattern matches as a regular expression would', async () => {
  const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 });
  await fc.assert(
    fc.property(
      text('ab*'),
      text('ab'),
      (pattern, name) =>
        matches(pattern, name) === new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(name),
    ),
    { seed: 9, numRuns: 3000 },
  );
});

test("a tool's own topics have to be asked for, and a broker's cannot be", () => {
  const names = [
    'orders',
    'Orders',
    'tmp.1',
    '_schemas',
    '__consumer_offsets',
    'crossdock.topics.x',
  ];
  const chosen = (...topics) =>
    names.filter((name) =>
      isSelected({ topics: patternsIn(topics, ''), exclude: ['tmp.*'] }, name),
    );
  expect(chosen('*')).toEqual(['orders', 'Orders']);
  expect(chosen(' orders,\r\n"_*" ')).toEqual(['orders', '_schemas']);
  expect(() => chosen('orders.+')).toThrow('cannot be the name');
});

test('a point to seek is an end, an offset or a time with its zone', () => {
  expect([' Earliest', '1,200', '0'].map(parseSeekPoint)).toEqual([
    { end: 'earliest' },
    { offset: 1200 },
    { offset: 0 },
  ]);
  for (const typed of [
    '2030-01-31T18:00Z',
    '2030-01-31 19:00:00+0100',
    '2030-01-31t18:00:00.000 UTC',
  ])
    expect(parseSeekPoint(typed)).toEqual({ time: Date.UTC(2030, 0, 31, 18) });
  expect(() => parseSeekPoint('2030-01-31')).toThrow('no time zone');
  for (const typed of ['2030-02-30T00:00Z', '-1', '1.5', '', '1960-01-01T00:00Z'])
    expect(() => parseSeekPoint(typed)).toThrow('neither');
});
