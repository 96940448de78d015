import type { Destination, RequestFor } from '../../../shared/requests.ts';
import type { Scope } from '../../../shared/sets.ts';
import { kindNames } from '../../../shared/wording.ts';
import { segmentOf } from '../sources/confluence/nodes.ts';
import { setIdOf } from '../staging/set-definition.ts';
import type { MigrationSet, SavedLocation } from '../state/set-store.ts';
import { isLiveWork, type LiveWork } from './live-items.ts';

/** A location here is a label, and the connection that it is reached through. It is never sealed. */
type Shareable = Omit<SavedLocation, 'sealed'>;

interface SetWork {
  set: {
    name: string;
    kind: string;
    source: Shareable;
    staging: Shareable;
    datastore: Shareable | null;
    scope: Scope;
  };
  ingestion: Destination & { delete?: boolean; overwrite?: boolean };
  deep: boolean;
}

/** A plan's entry with all filled in, so that any worker can do it. It is stored with the plan. */
export type Work =
  | ({ kind: 'precopy' } & RequestFor<'precopy'>)
  | LiveWork
  /** `own` is false for a set that the admin saved apart from the plan. */
  | ({ kind: 'set'; own: boolean } & SetWork)
  /** `set` is the pattern of each space's own. `newKeys` has those of the export's other entries too. */
  | ({ kind: 'spaces'; spaces: string[]; newKeys: [string, string][]; twins?: Twins } & SetWork);

export type ContentWork = Extract<Work, { kind: 'set' | 'spaces' }>;

/** For each key that an earlier entry has too, which of the plan's spaces of that key this is. */
type Twins = [key: string, number: number][];

export function withTwinsNumbered(work: Work[]): Work[] {
  const counts = new Map<string, number>();
  return work.map((each) => {
    if (each.kind !== 'spaces') return each;
    const twins = each.spaces.flatMap((key): Twins => {
      const number = (counts.get(key.toLowerCase()) ?? 0) + 1;
      counts.set(key.toLowerCase(), number);
      return number > 1 ? [[key, number]] : [];
    });
    return { ...each, twins: twins.length > 0 ? twins : undefined };
  });
}

const nameOfSpace = ({ newKeys }: Extract<Work, { kind: 'spaces' }>, key: string): string =>
  newKeys.find(([old]) => old === key)?.[1] ?? key;

/** A space goes by the key that it gets. */
export function itemsOf(work: Work[]): { name: string; entry: number; space: string | null }[] {
  return work.flatMap((each, entry): ReturnType<typeof itemsOf> => {
    if (each.kind === 'spaces')
      return each.spaces.map((space) => ({ name: nameOfSpace(each, space), entry, space }));
    return [
      {
        name:
          each.kind === 'set'
            ? each.set.name
            : isLiveWork(each)
              ? `${kindNames[each.kind]} ${each.view.name}`
              : `Pre-copy of ${each.from}`,
        entry,
        space: null,
      },
    ];
  });
}

/** The set of one item, or with no `space` of a whole entry. */
export function setOf(work: ContentWork, space: string | null): MigrationSet {
  const { set } = work;
  const bound = { boundTo: set.staging.label };
  if (work.kind === 'set') return { ...set, ...bound, id: setIdOf(set.name) };
  // Named by the old key, so that what is staged outlasts a change of the new one.
  const twin = work.twins?.find(([key]) => key === space)?.[1];
  const name = [set.name, space, twin].filter(Boolean).join('/');
  const paths = (space === null ? work.spaces : [space]).map((key) => `/${segmentOf(key)}`);
  // Pages link to the spaces beside them. A zip needs to know only of those whose keys change.
  const beside = work.ingestion.as === 'files' ? work.spaces : work.newKeys.map(([old]) => old);
  return { ...set, ...bound, name, id: setIdOf(name), scope: { ...set.scope, paths, beside } };
}
