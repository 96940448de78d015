import { rmSync } from 'node:fs';
import { invalidInput } from '../../../../shared/findings.ts';
import type {
  EndpointStatus,
  Mode,
  SyncAction,
  SyncProgress,
  SyncRequest,
  SyncSetInput,
  SyncSetStatus,
  SyncSetView,
} from '../../../../shared/sync.ts';
import { SIDES, sum } from '../../../../shared/live.ts';
import { startRun, type RunHandle } from '../../runs/run.ts';
import { never, type Services } from '../../services.ts';
import { foldName } from '../../state/names.ts';
import { LiveSets, type Obstacle } from '../live-sets.ts';
import { withMapping } from '../mapping-source.ts';
import { mappingOf } from './mapping.ts';
import type { Stored } from './scene.ts';
import { originIn, type SyncSet } from './sync-set-store.ts';

const TITLES: Record<SyncAction, string> = {
  check: 'Check of the sync set',
  run: 'Proxies of the sync set',
  verify: 'Verification of the sync set',
  retry: 'Retry of the dead letters of',
};
const NO_TRAFFIC = { passed: 0, writes: 0, replayed: 0, rolledBack: 0, refused: 0 };

/** JSONata and the stores are loaded only once they are needed. */
export function startSync(services: Services, set: SyncSet, request: SyncRequest): RunHandle {
  const { name } = set;
  const progress: SyncProgress = { name, action: request.action, listening: {}, ...NO_TRAFFIC };
  const start = startSync.bind(null, services);
  return startRun(
    services,
    { kind: 'sync', title: `${TITLES[request.action]} ${name}`, live: { sync: progress } },
    async (run) =>
      (await import('./actions.ts')).act({ services, set, run, progress, start }, request),
  );
}

export class SyncSets extends LiveSets<SyncSetView, SyncSetInput, SyncSet> {
  constructor(services: Services) {
    super(services, services.syncSets);
  }

  start = (request: SyncRequest): RunHandle =>
    startSync(this.services, this.open(request.name), request);
  status = (name: string): Promise<SyncSetStatus> =>
    this.#ask(name, async (stored) => (await import('./status.ts')).statusOf(stored));

  /** It reaches every proxy within a second. */
  setMode(name: string, endpoint: string, mode: Mode): Promise<EndpointStatus[]> {
    return this.#ask(name, async (stored) =>
      (await import('./status.ts')).setMode(stored, endpoint, mode),
    );
  }

  override async edit(name: string, changes: Partial<SyncSetInput>): Promise<SyncSetView> {
    const view = this.show(name);
    if (!changes.sameRecords) await this.#refuseOtherInstance(view, changes);
    const obstacle =
      view.store === null && changes.store?.trim() && (await this.obstacleToDeleting(view));
    if (obstacle)
      throw invalidInput(
        `"${view.name}" ${obstacle.state}, and a new store starts empty.`,
        obstacle.remedy,
        'store',
      );
    return super.edit(name, changes);
  }

  protected override async beforeSaving(changes: Partial<SyncSetInput>): Promise<void> {
    const source = withMapping({ mapping: null, mappingFile: null }, changes);
    const mapping = mappingOf(source);
    if (mapping) new (await import('./model.ts')).Model(mapping);
  }

  protected async obstacleToDeleting(view: SyncSetView): Promise<Obstacle | undefined> {
    if ((view.mapping ?? view.mappingFile) === null) return undefined;
    const { proxies, deadLetters, backlog } = await this.status(view.name);
    if (proxies.length + deadLetters + sum(Object.values(backlog)) === 0) return undefined;
    return {
      state: 'is running, or has writes that are not sent',
      remedy: 'Let it send them, and stop its proxies.',
    };
  }

  /** A store on this machine goes with it. */
  protected override async beforeDeleting({ name }: SyncSetView): Promise<void> {
    const file = (await import('./scene.ts')).storeFileOf(this.services.home, foldName(name));
    for (const suffix of ['', '-wal', '-shm']) rmSync(file + suffix, { force: true });
  }

  async #refuseOtherInstance(view: SyncSetView, changes: Partial<SyncSetInput>): Promise<void> {
    const moved = SIDES.find((side) => originIn(changes[side] ?? view[side], side) !== view[side]);
    const hasIds = async ({ database }: Stored): Promise<boolean> =>
      (await database.query('SELECT uid FROM entities LIMIT 1')).length > 0;
    if (moved && (await this.#ask(view.name, hasIds)))
      throw invalidInput(
        `"${view.name}" knows records by their ids at ${view[moved]}. In another instance, it would change and delete the wrong ones.`,
        'If only the address has changed, edit it with --same-records. For another instance, create a sync set of another name.',
        moved,
      );
  }

  async #ask<Result>(name: string, work: (stored: Stored) => Promise<Result>): Promise<Result> {
    return (await import('./scene.ts')).withStore(this.services, this.open(name), never, work);
  }
}
