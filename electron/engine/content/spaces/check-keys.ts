import type { Run } from '../../runs/run.ts';
import type { ContentNode } from '../../staging/node.ts';
import { spaceRecordsOf } from '../../staging/target-ids.ts';
import type { Db } from '../../state/database.ts';
import { PathTable } from '../../state/path-table.ts';
import type { BlobStore } from '../../stores/blob-store.ts';
import type { SourceListing } from '../source-listing.ts';
import type { Target } from '../target-view.ts';
import { exportsOf, TargetSpaces } from './target-spaces.ts';

/** Reports each space whose key the target has already. Resolves to how many there are. */
export async function checkKeys(
  { location, tree, newKeys }: Target,
  set: {
    ids: string[];
    beside: string[] | undefined;
    staging: BlobStore | undefined;
    listing: SourceListing;
  },
  { run, scratch }: { run: Run; scratch: Db },
): Promise<number> {
  const { signal } = run;
  const tops = new PathTable<ContentNode>(scratch, 'tops');
  await set.listing.forEach(
    ({ node }) => {
      if (node) tops.put(node);
    },
    signal,
    `path NOT GLOB '/*/*'`,
  );
  const { staging } = set;
  const records = staging ? set.ids.map((id) => spaceRecordsOf(staging, id, location)) : [];
  const { spaces } = await exportsOf(
    tops,
    { typed: newKeys, beside: set.beside, records: records[0] },
    signal,
  );
  const atTarget = await TargetSpaces.survey(tree.store, records, signal);

  let taken = 0;
  for (const space of spaces) {
    const standing = await atTarget.standingOf(space, signal);
    const objection =
      atTarget.claim(space) ?? ('objection' in standing ? standing.objection : undefined);
    if (!objection) continue;
    run.report(objection);
    taken++;
  }
  return taken;
}
