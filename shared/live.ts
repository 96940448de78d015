/** The two ends of a live set. */
export const SIDES = ['source', 'target'] as const;
export type Side = (typeof SIDES)[number];
export const otherSide = (side: Side): Side => (side === 'source' ? 'target' : 'source');

export const sum = (values: Iterable<number>): number =>
  [...values].reduce((total, each) => total + each, 0);
