import { finding, Problem, type Finding } from '../../../shared/findings.ts';
import type { SetDefinition } from '../staging/set-definition.ts';

/**
 * A top-up is a comparison with the last generation, which is fair only for the same selection.
 * `bound` says that this machine's set is known to be the one of its name in the container.
 */
export function obstacleToTopUp(
  staged: SetDefinition,
  { set, bound }: { set: SetDefinition; bound: boolean },
): Finding | undefined {
  if (!bound && staged.source !== set.source) {
    return finding(
      'set-changed',
      `The container already has a set "${staged.name}", extracted from ${staged.source}.`,
      {
        remedy:
          'If it is this set, delete yours and use "crossdock set attach" with --source. If not, choose another name, or overwrite it with --overwrite-staging.',
      },
    );
  }
  const describe = ({ kind, paths, includeVersions }: SetDefinition): string =>
    `${kind} at ${JSON.stringify(paths)} ${includeVersions ? 'with' : 'without'} versions`;
  if (describe(staged) === describe(set)) return undefined;
  const message = `The set has changed since it was extracted, so a top-up is not possible: overwrite staging. It was ${describe(staged)}, and is now ${describe(set)}.`;
  return finding('set-changed', message);
}

export const kindChanged = (extractedAs: string): Problem =>
  new Problem(
    finding('set-changed', `The set was extracted as ${extractedAs}, and is of another kind now.`),
  );
