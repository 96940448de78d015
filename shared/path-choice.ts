/** The arithmetic of ticking paths in a tree. No chosen path lies below another. */

import { isWithin } from './paths.ts';
import { MAX_LIST } from './sets.ts';

const liesBelow = (path: string, folder: string): boolean =>
  path !== folder && isWithin(path, folder);

export const isChosen = (paths: string[], path: string): boolean =>
  paths.some((each) => isWithin(path, each));

export const isPartlyChosen = (paths: string[], path: string): boolean =>
  paths.some((each) => liesBelow(each, path));

/**
 * Unticking part of a chosen folder chooses the rest of it instead. Undefined where that takes
 * too many paths, or a folder for which `childrenOf` cannot name them all.
 */
export function choose(
  paths: string[],
  path: string,
  ticked: boolean,
  childrenOf: (folder: string) => string[] | undefined,
): string[] | undefined {
  if (ticked && isChosen(paths, path)) return paths;
  let chosen = paths;
  for (let above; (above = chosen.find((each) => liesBelow(path, each)));) {
    const children = childrenOf(above);
    if (!children) return undefined;
    chosen = [...chosen.filter((each) => !liesBelow(path, each)), ...children];
  }
  chosen = [...chosen.filter((each) => !isWithin(each, path)), ...(ticked ? [path] : [])];
  return chosen.length > MAX_LIST ? undefined : chosen.sort();
}
