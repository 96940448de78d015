import { isDeepStrictEqual } from 'node:util';
import { excluder } from '../../sources/exclusions.ts';
import type { Repository, RepositorySelection } from '../../sources/repository.ts';
import type { ScanEvent } from '../../sources/source.ts';
import type { Manifest } from '../../staging/generations.ts';
import { isOutline } from '../../staging/node.ts';
import { copyConfirmed } from '../../transfer/confirmed-copy.ts';
import { copiersFor } from '../../transfer/copier.ts';
import { warnOfExpiry } from '../../transfer/expiry.ts';
import { BlobSearch } from './blob-search.ts';
import type { Reading } from './reading.ts';

/**
 * Reads the nodes, and then copies the blobs that they name. A node whose blob is missing is staged
 * all the same, so the generation stays complete, and every later extraction looks for it again.
 */
export async function readRepository(
  repository: Repository,
  reading: Reading,
  previous: Manifest | undefined,
): Promise<boolean> {
  const complete = await readNodes(repository, reading, previous);
  await copyBlobs(repository, reading);
  return complete;
}

async function readNodes(
  repository: Repository,
  { set, run, scratch, comparison }: Reading,
  previous: Manifest | undefined,
): Promise<boolean> {
  const { work } = run.progress;
  const tally = { read: 0, carriedOver: 0, gaps: 0 };
  const selection: RepositorySelection = { ...set, excludes: excluder(set.exclude) };
  if (previous?.complete && isDeepStrictEqual(previous.set.exclude, set.exclude)) {
    selection.unchanged = (path, fingerprint) => {
      const count = comparison.carryOver(path, fingerprint);
      tally.carriedOver += count;
      return count > 0 ? comparison.previousWithIds(path) : undefined;
    };
  }
  const take = scratch.transaction((events: ScanEvent[]) => {
    for (const event of events) {
      if (event.type !== 'item') {
        if (event.type === 'gap') comparison.addGap(event.path);
        tally.gaps++;
        run.report(event.finding);
      } else if (!isOutline(event.node) || comparison.typeAt(event.node.path) === undefined) {
        comparison.put(event.node);
        tally.read++;
      }
    }
  });
  for await (const events of repository.scan(selection, run.signal)) {
    take(events);
    work.listed = tally.read + tally.carriedOver;
  }
  run.log.info(tally, 'Walked the repository');
  return tally.gaps === 0;
}

async function copyBlobs(repository: Repository, reading: Reading): Promise<void> {
  const { run, staging, comparison, stager, bytesASecond } = reading;
  const copierFrom = copiersFor({
    ...reading,
    target: staging,
    keepAttributes: true,
    bandwidthLimited: bytesASecond !== undefined,
  });
  const search = new BlobSearch(repository, reading);
  run.enter('copying');
  await search.through(comparison.withBlobs(), {
    needs: (blob) => !stager.reuse([blob]),
    listed() {
      warnOfExpiry(run, [staging], bytesASecond);
    },
    use: ({ store, object }, name, advance, signal) =>
      stager.stage(
        {
          name,
          copyTo: (key) =>
            copyConfirmed(copierFrom(store), staging, { from: object, name, key, advance }, signal),
        },
        object.size,
      ),
  });
  await search.conclude(comparison.withBlobs(), (node) => {
    comparison.put(node);
  });
}
