import { expect, test } from 'vitest';
import { tempFolder } from '../../../e2e/support/temp.ts';
import { openState } from './database.ts';

const FIRST = ["CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('kept')"];
const SECOND = [...FIRST, 'ALTER TABLE notes ADD COLUMN pinned INTEGER DEFAULT 0'];

function notesAfterOpening(home, steps) {
  const db = openState(home, steps);
  const notes = db.prepare('SELECT * FROM notes').all();
  db.close();
  return notes;
}

test('each migration runs once, in order, and keeps the data', () => {
  const home = tempFolder();
  expect(notesAfterOpening(home, FIRST)).toEqual([{ text: 'kept' }]);
  for (let opening = 0; opening < 2; opening++)
    expect(notesAfterOpening(home, SECOND)).toEqual([{ text: 'kept', pinned: 0 }]);
});

test('a migration that fails changes nothing', () => {
  const home = tempFolder();
  notesAfterOpening(home, FIRST);
  expect(() => openState(home, [...FIRST, 'DELETE FROM notes; NOT SQL'])).toThrow(
    'cannot be opened',
  );
  expect(notesAfterOpening(home, FIRST)).toEqual([{ text: 'kept' }]);
});

test("a newer release's database is refused, not guessed at", () => {
  const home = tempFolder();
  notesAfterOpening(home, SECOND);
  expect(() => openState(home, FIRST)).toThrow('newer Crossdock');
});
