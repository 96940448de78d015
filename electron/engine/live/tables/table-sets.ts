import { finding, invalidInput, Problem } from '../../../../shared/findings.ts';
import type { RunSummary } from '../../../../shared/runs.ts';
import {
  isUnderWay,
  type SetAsideRow,
  type TableAction,
  type TableRequest,
  type TableSetInput,
  type TableSetStatus,
  type TableSetView,
} from '../../../../shared/tables.ts';
import { startRun, type RunHandle } from '../../runs/run.ts';
import type { Services } from '../../services.ts';
import type { Action } from './actions.ts';
import type { TableSet, TableSetStore } from './table-set-store.ts';

const TITLES: Record<TableAction, string> = {
  check: 'Check of the tables',
  run: 'Copy and stream of the tables',
  verify: 'Verification of the tables',
  retry: 'Retry of the rows of',
  cutover: 'Cutover of the tables',
  abandon: 'Abandoning of the tables',
};

/** The database libraries are loaded only once a run needs them. */
export function startTables(services: Services, set: TableSet, request: Action): RunHandle {
  const { name, lanes, rowsASecond } = set;
  const action = request.action === 'step' ? 'verify' : request.action;
  const progress = {
    ...{
      name,
      action,
      lanes,
      rowsASecond,
      count: 0,
      copied: 0,
      inserted: 0,
      updated: 0,
      deleted: 0,
      reread: 0,
    },
    ...{
      altered: 0,
      setAside: 0,
      errors: {},
      speed: 0,
      lagSeconds: null,
      retention: null,
      slowed: false,
    },
  };
  return startRun(
    services,
    { kind: 'tables', title: `${TITLES[action]} ${name}`, live: { tables: progress } },
    async (run) => (await import('./actions.ts')).act({ services, set, run, progress }, request),
  );
}

/** What an admin does with table sets. No password comes back out. */
export class TableSets {
  readonly #services: Services;
  readonly #store: TableSetStore;

  constructor(services: Services) {
    this.#services = services;
    this.#store = services.tableSets;
  }

  list = (): TableSetView[] => this.#store.list();
  show = (name: string): TableSetView => this.#store.get(name);
  runs = (name: string): RunSummary[] =>
    this.#services.runs.ofLiveSet('tables', this.show(name).name);
  create = (input: TableSetInput): TableSetView => this.#store.create(input);

  /** Lanes and rate reach the runs that are going on. The rest counts from the next. */
  edit(name: string, changes: Partial<TableSetInput>): TableSetView {
    const view = this.#store.edit(name, changes);
    const { runs } = this.#services;
    for (const { run, status } of runs.ofLiveSet('tables', view.name))
      if (status === 'running')
        runs.control(run, { load: { lanes: view.lanes, rowsASecond: view.rowsASecond } });
    return view;
  }

  /** Refuses while the source may be keeping its log for it, unless told to `force`. */
  async delete(name: string, force: boolean): Promise<TableSetView> {
    const view = this.#store.get(name);
    if (!force && isUnderWay(await this.status(name)))
      throw new Problem(
        finding('set-locked', `"${view.name}" is under way.`, {
          remedy: 'Abandon it first, which lets the source go of its log.',
        }),
      );
    this.#store.remove(name);
    return view;
  }

  start(request: TableRequest): RunHandle {
    const set = this.#open(request.name);
    if (request.action === 'cutover' && !request.writesStopped)
      throw invalidInput(
        'A cutover needs your word that writes to the source have stopped.',
        'Stop them, then pass --writes-stopped.',
        'writesStopped',
      );
    return startTables(this.#services, set, request);
  }

  async status(name: string): Promise<TableSetStatus> {
    const set = this.#open(name);
    const status = await (await import('./status.ts')).statusOf(this.#services, set);
    const running = this.#services.runs
      .ofLiveSet('tables', set.name)
      .filter((each) => each.status === 'running');
    const atWork = running.find(({ tables }) => tables?.action === 'run') ?? running[0];
    return { ...status, run: atWork?.run ?? null, progress: atWork?.tables ?? null };
  }

  async setAside(name: string, limit: number): Promise<SetAsideRow[]> {
    return (await import('./status.ts')).setAsideIn(this.#services, this.#open(name), limit);
  }

  #open(name: string): TableSet {
    return this.#store.open(this.#store.get(name));
  }
}
