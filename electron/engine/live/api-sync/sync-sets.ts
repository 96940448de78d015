import { rmSync } from 'node:fs';
import { finding, Problem } from '../../../../shared/findings.ts';
import type { RunSummary } from '../../../../shared/runs.ts';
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
import { liveIdOf } from '../shelf.ts';
import type { Scene } from './scene.ts';
import type { SyncSet, SyncSetStore } from './sync-set-store.ts';

const TITLES: Record<SyncAction, string> = {
  check: 'Check of the sync set',
  run: 'Proxies of',
  verify: 'Comparison of',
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

/** What an admin does with sync sets. No credential comes back out. */
export class SyncSets {
  readonly #services: Services;
  readonly #store: SyncSetStore;

  constructor(services: Services) {
    this.#services = services;
    this.#store = services.syncSets;
  }

  list = (): SyncSetView[] => this.#store.list();
  show = (name: string): SyncSetView => this.#store.get(name);
  runs = (name: string): RunSummary[] =>
    this.#services.runs.ofLiveSet('sync', this.show(name).name);
  create = (input: SyncSetInput): SyncSetView => this.#store.create(input);
  edit = (name: string, changes: Partial<SyncSetInput>): SyncSetView =>
    this.#store.edit(name, changes);
  start = (request: SyncRequest): RunHandle =>
    startSync(this.#services, this.#open(request.name), request);
  status = (name: string): Promise<SyncSetStatus> =>
    this.#ask(name, async (scene) => (await import('./status.ts')).statusOf(scene));

  /** It reaches every proxy within a second. */
  setMode(name: string, endpoint: string, mode: Mode): Promise<EndpointStatus[]> {
    return this.#ask(name, async (scene) =>
      (await import('./status.ts')).setMode(scene, endpoint, mode),
    );
  }

  /** Refuses while anything runs or waits to be sent, unless told to `force`. A store on this machine goes with it. */
  async delete(name: string, force: boolean): Promise<SyncSetView> {
    const view = this.#store.get(name);
    const status =
      force || (view.mapping ?? view.mappingFile) === null ? undefined : await this.status(name);
    if (
      status &&
      status.proxies.length + status.deadLetters + sum(Object.values(status.backlog)) > 0
    )
      throw new Problem(
        finding('set-locked', `"${view.name}" is running, or has writes that are not sent.`, {
          remedy: 'Let it send them, and stop its proxies.',
        }),
      );
    const file = (await import('./scene.ts')).storeFileOf(this.#services.home, liveIdOf(name));
    for (const suffix of ['', '-wal', '-shm']) rmSync(file + suffix, { force: true });
    this.#store.remove(name);
    return view;
  }

  async #ask<Result>(name: string, work: (scene: Scene) => Promise<Result>): Promise<Result> {
    return (await import('./scene.ts')).withScene(
      this.#services,
      this.#open(name),
      { signal: never, traffic: { ...NO_TRAFFIC } },
      work,
    );
  }

  #open(name: string): SyncSet {
    return this.#store.open(this.#store.get(name));
  }
}
