import prettyBytes from 'pretty-bytes';
import type { Phase, RunKind } from './runs.ts';

export const formatBytes = (bytes: number): string => prettyBytes(bytes);
export const formatNumber = (value: number): string => value.toLocaleString('en');

/** "1 blob", "1,200 blobs". */
export function countOf(value: number, noun: string): string {
  return `${formatNumber(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** As roughly as an estimate deserves. */
export function formatDuration(seconds: number): string {
  const minutes = Math.round(seconds / 60);
  if (minutes === 0) return 'under a minute';
  if (minutes < 120) return countOf(minutes, 'minute');
  const hours = Math.round(minutes / 60);
  return hours < 72 ? countOf(hours, 'hour') : countOf(Math.round(hours / 24), 'day');
}

/** A file name may hold escape sequences, which a terminal would obey and a page would hide. */
export function printable(text: string): string {
  return text.replace(
    /\p{Cc}/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

export const phaseNames: Record<Phase, string> = {
  connecting: 'Connecting',
  listing: 'Listing',
  reading: 'Reading',
  comparing: 'Comparing',
  keeping: 'Keeping copies for undo',
  copying: 'Copying',
  confirming: 'Confirming sizes',
  committing: 'Writing the index',
  settling: 'Setting times and modes',
  removing: 'Removing',
  done: 'Done',
};

export const kindNames: Record<RunKind, string> = {
  precopy: 'Pre-copy',
  extract: 'Extraction',
  'connection-test': 'Connection test',
  check: 'Check',
  ingest: 'Ingestion',
  undo: 'Undo',
  verify: 'Verification',
  prune: 'Pruning',
};
