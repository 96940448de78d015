import type { LogLine } from '../../shared/runs.ts';
import type { SetInput, SetView } from '../../shared/sets.ts';
import { systemClock, type Clock } from './clock.ts';
import {
  attachSet,
  createSet,
  deleteSet,
  editSet,
  viewOf,
  type SavedSet,
} from './content/manage-sets.ts';
import { stagedNodes } from './content/staged-nodes.ts';
import {
  openSetStore,
  startConnectionTest,
  startExtraction,
  startPrecopy,
} from './content/start-runs.ts';
import { logFileOf, readJsonLines } from './runs/run-log.ts';
import { RunStore } from './runs/run-store.ts';
import type { RunHandle } from './runs/run.ts';
import { inSession, type Host, type Services } from './services.ts';
import type { ContentNode } from './staging/node.ts';
import { defaultHome, openState } from './state/database.ts';
import { SetStore } from './state/set-store.ts';
import { Settings } from './state/settings.ts';
import { keyFileVault } from './state/vault.ts';

type InputOf<Operation extends (services: Services, input: never) => unknown> =
  Parameters<Operation>[1];

/**
 * All that the command line and the app can ask for. Bad input fails with a `Problem` before any
 * run starts; whatever goes wrong after that is in the run's report.
 */
export class Engine {
  readonly #services: Services;
  readonly #active = new Set<RunHandle>();

  constructor({
    home = defaultHome(),
    host = {},
    clock = systemClock,
  }: { home?: string; host?: Host; clock?: Clock } = {}) {
    const state = openState(home);
    const vault = keyFileVault(home);
    const stores = {
      settings: new Settings(state, vault),
      sets: new SetStore(state, vault),
      runs: new RunStore(state),
    };
    this.#services = { home, host, clock, state, ...stores };
  }

  get home(): string {
    return this.#services.home;
  }

  get settings(): Settings {
    return this.#services.settings;
  }

  get runs(): Pick<RunStore, 'list' | 'report' | 'findings' | 'copies' | 'requestStop'> {
    return this.#services.runs;
  }

  listSets(): SetView[] {
    return this.#services.sets.list().map((set) => viewOf(this.#services, set));
  }

  showSet(name: string): SetView {
    return viewOf(this.#services, this.#services.sets.get(name));
  }

  createSet(input: SetInput): Promise<SavedSet> {
    return createSet(this.#services, input);
  }

  editSet(name: string, changes: Partial<SetInput>): Promise<SavedSet> {
    return editSet(this.#services, name, changes);
  }

  attachSet(input: InputOf<typeof attachSet>): Promise<SavedSet> {
    return attachSet(this.#services, input);
  }

  deleteSet(name: string): SetView {
    return deleteSet(this.#services, name);
  }

  precopy(input: InputOf<typeof startPrecopy>): RunHandle {
    return this.#track(startPrecopy(this.#services, input));
  }

  extract(input: InputOf<typeof startExtraction>): RunHandle {
    return this.#track(startExtraction(this.#services, input));
  }

  testConnection(input: InputOf<typeof startConnectionTest>): RunHandle {
    return this.#track(startConnectionTest(this.#services, input));
  }

  /** Hands over a set's staged nodes a chunk at a time, in order of path. */
  listNodes(name: string, take: (nodes: ContentNode[]) => Promise<void>): Promise<void> {
    const services = this.#services;
    const set = services.sets.get(name);
    return inSession(services, {}, async (session) => {
      const staging = await openSetStore(services, session, set, 'staging');
      for await (const nodes of stagedNodes(staging, set.id, new AbortController().signal))
        await take(nodes);
    });
  }

  readLog(run: string): AsyncIterable<LogLine> {
    return readJsonLines(logFileOf(this.home, this.runs.report(run).run));
  }

  /** Stops the runs that this engine started, and waits until they have saved their state. */
  async close(): Promise<void> {
    for (const run of this.#active) run.stop();
    await Promise.allSettled([...this.#active].map((run) => run.finished));
    this.#services.state.close();
  }

  #track(run: RunHandle): RunHandle {
    this.#active.add(run);
    const forget = (): boolean => this.#active.delete(run);
    run.finished.then(forget, forget);
    return run;
  }
}
