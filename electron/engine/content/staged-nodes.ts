import { isContainer } from '../staging/container.ts';
import { Generations } from '../staging/generations.ts';
import type { ContentNode } from '../staging/node.ts';
import type { BlobStore } from '../stores/blob-store.ts';

/** Yields a set's latest committed nodes from its container alone. Before a first commit there are none. */
export async function* stagedNodes(
  staging: BlobStore,
  setId: string,
  signal: AbortSignal,
): AsyncGenerator<ContentNode[]> {
  if (!(await isContainer(staging, signal))) return;
  const generations = new Generations(staging, setId);
  const latest = await generations.latestNumber(signal);
  if (latest > 0) yield* generations.nodes(await generations.manifest(latest, signal), signal);
}
