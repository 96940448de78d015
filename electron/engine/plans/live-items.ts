import { invalidInput } from '../../../shared/findings.ts';
import { liveNouns, type LiveKind } from '../../../shared/live.ts';
import type { SyncSetView } from '../../../shared/sync.ts';
import type { TableSetView } from '../../../shared/tables.ts';
import type { TopicSetView } from '../../../shared/topics.ts';
import { MAPPING_FORMAT as SYNC_MAPPING } from '../live/api-sync/mapping.ts';
import { startSync } from '../live/api-sync/sync-sets.ts';
import { mappingTextOf } from '../live/mapping-source.ts';
import { MAPPING_FORMAT } from '../live/tables/mapping/mapping.ts';
import { startTables } from '../live/tables/table-sets.ts';
import { startTopics } from '../live/topics/topic-sets.ts';
import type { RunHandle } from '../runs/run.ts';
import type { Services } from '../services.ts';

/** A set as it was saved, with a mapping as its text. It holds no password and no hook. */
export type LiveWork =
  | { kind: 'tables'; view: TableSetView }
  | { kind: 'topics'; view: TopicSetView }
  | { kind: 'sync'; view: SyncSetView };

export const isLiveWork = (work: { kind: string }): work is LiveWork => 'view' in work;

export const isSavedHere = (
  { tableSets, topicSets, syncSets }: Services,
  { kind, view }: LiveWork,
): boolean =>
  ({ tables: tableSets, topics: topicSets, sync: syncSets })[kind].find(view.name) !== undefined;

export function liveWork(
  { tableSets, topicSets, syncSets }: Services,
  kind: LiveKind,
  name: string,
): LiveWork {
  const refuse = (remedy: string): never => {
    throw invalidInput(
      `The ${liveNouns[kind]} "${name}" comes with a password, and a plan holds none.`,
      remedy,
      kind,
    );
  };
  if (kind === 'sync') {
    const view = syncSets.get(name);
    return {
      kind,
      view: { ...view, mapping: mappingTextOf(view, SYNC_MAPPING), mappingFile: null },
    };
  }
  if (kind === 'topics') {
    const view = topicSets.get(name);
    if (topicSets.holdsPassword(view))
      refuse(
        'Save its clusters as connections, on each machine that is to work, and give their names.',
      );
    return { kind, view: { ...view, hooks: {} } };
  }
  const view = tableSets.get(name);
  if (tableSets.holdsPassword(view))
    refuse(
      'Save its databases as connections, on each machine that is to work, and write them as CONNECTION:database.',
    );
  return {
    kind,
    view: { ...view, mapping: mappingTextOf(view, MAPPING_FORMAT), mappingFile: null },
  };
}

/** This machine's own set of that name, if it has the same two ends, as the rest of it may be newer. */
function opened<View extends { name: string; source: string; target: string }, Set>(
  store: {
    find: (name: string) => View | undefined;
    open: (view: View, secrets?: Record<string, never>) => Set;
  },
  planned: View,
): Set {
  const saved = store.find(planned.name);
  return saved?.source === planned.source && saved.target === planned.target
    ? store.open(saved)
    : store.open(planned, {});
}

export function startLive(services: Services, work: LiveWork, action: 'check' | 'step'): RunHandle {
  const { name } = work.view;
  if (work.kind === 'sync')
    return startSync(services, opened(services.syncSets, work.view), {
      name,
      action: action === 'step' ? 'verify' : action,
    });
  return work.kind === 'tables'
    ? startTables(services, opened(services.tableSets, work.view), { name, action })
    : startTopics(services, opened(services.topicSets, work.view), { name, action });
}
