import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { choose, isChosen, isPartlyChosen } from './path-choice.ts';

// One name starts with another, which a bare prefix test would take for its parent.
const NAMES = ['a', 'ab', 'c'];
const childrenOf = (folder) => NAMES.map((name) => `${folder === '/' ? '' : folder}/${name}`);
const LEVELS = [1, 2, 3].reduce(
  (levels) => [...levels, levels.at(-1).flatMap(childrenOf)],
  [['/']],
);
const leavesBelow = (path) =>
  LEVELS[3].filter((leaf) => path === '/' || `${leaf}/`.startsWith(`${path}/`));

test('any ticking chooses exactly the ticked leaves, with no path below another', async () => {
  const tick = fc.tuple(fc.constantFrom(...LEVELS.flat()), fc.boolean());
  await fc.assert(
    fc.property(fc.array(tick), (ticks) => {
      let paths = ['/'];
      const leaves = new Set(LEVELS[3]);
      for (const [path, ticked] of ticks) {
        paths = choose(paths, path, ticked, childrenOf);
        for (const leaf of leavesBelow(path)) leaves[ticked ? 'add' : 'delete'](leaf);
      }
      expect(LEVELS[3].filter((leaf) => isChosen(paths, leaf))).toEqual([...leaves].sort());
      expect(paths.filter((path) => isPartlyChosen(paths, path))).toEqual([]);
    }),
  );
});

test('part of a folder whose contents are not all known cannot be unticked', () => {
  expect(choose(['/'], '/a', false, () => undefined)).toBeUndefined();
});
