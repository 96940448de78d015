import type { VerifiedItem } from '../../shared/results.ts';
import type { LogLine, RunItem } from '../../shared/runs.ts';
import type { SetInput, SetView } from '../../shared/sets.ts';
import { systemClock, type Clock } from './clock.ts';
import { startCheck } from './content/check/start.ts';
import { startIngestion } from './content/ingestion/start.ts';
import {
  attachSet,
  createSet,
  deleteSet,
  editSet,
  viewOf,
  type SavedSet,
} from './content/manage-sets.ts';
import { startPruning } from './content/pruning/start.ts';
import { openSetStore } from './content/set-stores.ts';
import { stagedNodes } from './content/staged-nodes.ts';
import { startConnectionTest, startExtraction, startPrecopy } from './content/start-runs.ts';
import { startVerification } from './content/verification/start.ts';
import { reportFileOf } from './runs/reports/report-file.ts';
import { itemFileOf } from './runs/run-items.ts';
import { logFileOf, readJsonLines } from './runs/run-log.ts';
import { RunStore } from './runs/run-store.ts';
import type { RunHandle } from './runs/run.ts';
import { inSession, type Host, type Services } from './services.ts';
import type { ContentNode } from './staging/node.ts';
import { defaultHome, openState } from './state/database.ts';
import { SetStore } from './state/set-store.ts';
import { Settings } from './state/settings.ts';
import { keyFileVault } from './state/vault.ts';
import { parseLocation } from './stores/parse-location.ts';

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

  check(input: InputOf<typeof startCheck>): RunHandle {
    return this.#track(startCheck(this.#services, input));
  }

  ingest(input: InputOf<typeof startIngestion>): RunHandle {
    return this.#track(startIngestion(this.#services, input));
  }

  verify(input: InputOf<typeof startVerification>): RunHandle {
    return this.#track(startVerification(this.#services, input));
  }

  prune(input: InputOf<typeof startPruning>): RunHandle {
    return this.#track(startPruning(this.#services, input));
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

  /** What a run did with each item, or would do. Only ingestions, verifications and prunings say. */
  readItems(run: string): AsyncIterable<RunItem> {
    return readJsonLines(itemFileOf(this.home, this.runs.report(run).run));
  }

  /** Refuses, before any work, a name that a set's report could not be written to. */
  requireReportFile(file: string, of: { name: string; target?: string }): void {
    const { sets } = this.#services;
    const { source, staging } = sets.get(of.name);
    const target = of.target === undefined ? [] : [parseLocation(of.target)];
    reportFileOf(file, [sets.unseal(source), sets.unseal(staging), ...target]);
  }

  /** Writes a verification's report, in the format that the file's name says. Resolves to its full path. */
  async writeReport(run: string, file: string): Promise<string> {
    const report = this.runs.report(run);
    const { writeReport } = await import('./runs/reports/write-report.ts');
    return writeReport(file, {
      report,
      items: () => this.readItems(run) as AsyncIterable<VerifiedItem>,
      findings: () => this.runs.findings(report.run),
    });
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
