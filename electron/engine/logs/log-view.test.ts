import { appendFileSync, mkdtempSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { LogView } from './log-view.ts';

const folder = mkdtempSync(path.join(tmpdir(), 'crossdock-test-'));
afterAll(() => rmSync(folder, { recursive: true }));
const file = path.join(folder, 'log');
const ALL = { level: 'debug', search: '' };
const LEVELS = ['debug', 'info', 'warn', 'error'];

async function settled(view, filter, start = 0) {
  // Work that was under way when it was asked may not have seen the last change.
  for (let whole = 0, page; ;) {
    page = await view.page(filter, start, 500);
    if (page.scanned === 1 && ++whole === 2) return page;
  }
}

test('a log that grows in any pieces gives the lines that pass a filter', async () => {
  const lines = fc.array(
    fc.record({
      level: fc.constantFrom(...LEVELS),
      word: fc.constantFrom('Größe', 'size', '\u{1F600}', ''),
    }),
    { maxLength: 200, size: 'max' },
  );
  const filters = fc.record({
    level: fc.constantFrom(...LEVELS),
    search: fc.constantFrom('', 'GRÖ', 'z'),
  });
  await fc.assert(
    fc.asyncProperty(
      lines,
      fc.constantFrom('\n', '\r\n'),
      fc.nat(),
      filters,
      async (all, end, cut, filter) => {
        const rows = all.map(({ level, word }, index) => ({
          line: index + 1,
          level,
          known: false,
          text: `*${level.toUpperCase()}* ${word}.`,
        }));
        const bytes = Buffer.from(rows.map(({ text }) => text + end).join(''));
        const view = new LogView(file);
        writeFileSync(file, bytes.subarray(0, cut % (bytes.length + 1)));
        // However slow this test is, the file looks as if it were still being written.
        utimesSync(file, 4e9, 4e9);
        await settled(view, filter);
        appendFileSync(file, bytes.subarray(cut % (bytes.length + 1)));
        expect((await settled(view, filter)).rows).toEqual(
          rows.filter(
            ({ level, text }) =>
              LEVELS.indexOf(level) >= LEVELS.indexOf(filter.level) &&
              text.toLowerCase().includes(filter.search.toLowerCase()),
          ),
        );
      },
    ),
  );
});

test('a line of any length is one line, and a rotated log is read afresh', async () => {
  writeFileSync(file, `first\n${'x'.repeat(20e6)}\nERROR third`);
  utimesSync(file, 0, 0);
  const view = new LogView(file);
  const { rows } = await settled(view, ALL);
  expect(rows.map(({ text }) => text.slice(0, 11))).toEqual([
    'first',
    'x'.repeat(11),
    'ERROR third',
  ]);
  expect(rows[1].text.length).toBeLessThan(10_000);
  expect(await view.seek(ALL, 0, 'next')).toEqual({ row: 2, line: 3 });
  writeFileSync(file, 'new\n');
  expect((await settled(view, ALL, -1)).rows).toMatchObject([{ line: 1, text: 'new' }]);
});
