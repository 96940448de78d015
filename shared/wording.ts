import prettyBytes from 'pretty-bytes';
import type { Phase } from './runs.ts';

export const formatBytes = (bytes: number): string => prettyBytes(bytes);
export const formatNumber = (value: number): string => value.toLocaleString('en');

/** "1 blob", "1,200 blobs". */
export function countOf(value: number, noun: string): string {
  return `${formatNumber(value)} ${noun}${value === 1 ? '' : 's'}`;
}

export const phaseNames: Record<Phase, string> = {
  connecting: 'Connecting',
  listing: 'Listing',
  reading: 'Reading',
  comparing: 'Comparing',
  keeping: 'Keeping copies for undo',
  copying: 'Copying',
  confirming: 'Confirming sizes',
  committing: 'Writing the node index',
  settling: 'Setting times and modes',
  removing: 'Removing',
  done: 'Done',
};
