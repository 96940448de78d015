import { finding, Problem } from '../../../../shared/findings.ts';
import type { Attempt, IngestionRecords } from '../../staging/ingestion-records.ts';
import { ancestorsOf, minimalPaths } from '../../staging/node.ts';
import { scaffoldAt, type Wanted } from '../../targets/files/wanted.ts';

/**
 * The attempts of the last ingestion that changed the target. Asking again means the same one, so
 * that an undo can be resumed or repeated, until `earlier` asks for the one before.
 */
export function attemptsToUndo(history: Attempt[], earlier: boolean, target: string): Attempt[] {
  const weighty = history.filter(
    ({ header }) => header.steps.length > 0 || (header.purged ?? header.undoes !== undefined),
  );
  const undone = new Set(history.map(({ header }) => header.undoes));
  const last = weighty.at(-1);
  const group =
    (earlier && last?.result ? undefined : last?.header.undoes) ??
    weighty.findLast(({ header }) => header.undoes === undefined && !undone.has(header.group))
      ?.header.group;
  const attempts = history.filter(({ header }) => header.group === group);
  if (attempts.length === 0)
    throw new Problem(
      finding(
        'nothing-to-undo',
        `This set has no ${earlier ? 'earlier ' : ''}ingestion into ${target} to undo.`,
      ),
    );
  if (attempts.some(({ header }) => header.purged)) {
    const message = `The copies kept for undoing that ingestion into ${target} have been purged.`;
    throw new Problem(
      finding('nothing-to-undo', message, { remedy: 'Restore the target from a backup instead.' }),
    );
  }
  return attempts;
}

/** Wants each path as it was before the first attempt to touch it. Resolves to the roots to survey. */
export async function wantEarlierState(
  wanted: Wanted,
  records: IngestionRecords,
  attempts: Attempt[],
  roots: string[],
  signal: AbortSignal,
): Promise<string[]> {
  for (const attempt of attempts) {
    await wanted.absorb(records.steps(attempt, signal), ({ path, before }) => {
      if (!wanted.at(path)) wanted.put({ path, entry: before });
    });
  }
  if (!wanted.at('/')?.entry) wanted.put(scaffoldAt('/'));
  await wanted.forEach(({ path, entry }) => {
    for (const folder of entry ? ancestorsOf(path).reverse() : []) {
      if (wanted.at(folder)?.entry) break;
      wanted.put(scaffoldAt(folder));
    }
  }, signal);
  // A folder that was made on the way to a root may go only if all that is in it has been seen.
  return minimalPaths([
    ...roots,
    ...roots.flatMap(ancestorsOf).filter((path) => wanted.at(path)?.entry === null),
  ]);
}
