import { rmSync } from 'node:fs';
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
import { sum } from '../../../../shared/live.ts';
import { startRun, type RunHandle } from '../../runs/run.ts';
import { never, type Services } from '../../services.ts';
import { foldName } from '../../state/names.ts';
import { LiveSets, type Obstacle } from '../live-sets.ts';
import { withMapping } from '../mapping-source.ts';
import { mappingOf } from './mapping.ts';
import type { Scene } from './scene.ts';
import type { SyncSet } from './sync-set-store.ts';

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
  const start = (other: SyncRequest): RunHandle => startSync(services, set, other);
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
    this.#ask(name, async (scene) => (await import('./status.ts')).statusOf(scene));

  /** It reaches every proxy within a second. */
  setMode(name: string, endpoint: string, mode: Mode): Promise<EndpointStatus[]> {
    return this.#ask(name, async (scene) =>
      (await import('./status.ts')).setMode(scene, endpoint, mode),
    );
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

  async #ask<Result>(name: string, work: (scene: Scene) => Promise<Result>): Promise<Result> {
    return (await import('./scene.ts')).withScene(
      this.services,
      this.open(name),
      { signal: never, traffic: { ...NO_TRAFFIC } },
      work,
    );
  }
}
