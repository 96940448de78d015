import { finding, invalidInput, type Finding } from '../../../shared/findings.ts';
import {
  MAX_REPORTED_FINDINGS,
  type BlobCheck,
  type CopyRoute,
  type Progress,
  type RunKind,
  type RunReport,
  type RunStatus,
  type RunSummary,
} from '../../../shared/runs.ts';
import { isKnownDead, thisProcess, type Owner } from '../process-owner.ts';
import type { Db, Statement } from '../state/database.ts';
import { MINUTE } from '../units.ts';

export interface RunSpec {
  kind: RunKind;
  title: string;
  set?: string;
  dryRun?: boolean;
}

export interface CopiedBlob {
  name: string;
  size: number;
  route: CopyRoute;
  check: BlobCheck;
}

type RunRow = Omit<RunSummary, keyof Progress | 'dryRun'> & { progress: string; dryRun: number };
type FindingRow = Omit<Finding, 'path'> & { path: string | null };

const COLUMNS = `id AS run, kind, title, set_name AS "set", status, dry_run AS dryRun, progress,
  started_at AS startedAt, finished_at AS finishedAt`;
const RANKS = { fatal: 0, error: 1, warning: 2, info: 3 };

/** A run whose process cannot be checked, as after a restart, counts as dead after this silence. */
const SILENCE_LIMIT = 2 * MINUTE;

/** Every run's record, shared by all processes on the machine. */
export class RunStore {
  readonly #db: Db;
  readonly #insertFinding: Statement;
  readonly #insertCopy: Statement;

  constructor(db: Db) {
    this.#db = db;
    this.#insertFinding = db.prepare('INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)');
    this.#insertCopy = db.prepare('INSERT INTO copied_blobs VALUES (?, ?, ?, ?, ?)');
  }

  create(id: string, { kind, title, set, dryRun }: RunSpec, progress: Progress): void {
    const now = new Date();
    this.#db
      .prepare(`INSERT INTO runs VALUES (?, ?, ?, ?, ?, 'running', ?, ?, 0, ?, ?, NULL)`)
      .run(
        id,
        kind,
        title,
        set ?? null,
        dryRun ? 1 : 0,
        JSON.stringify(progress),
        JSON.stringify(thisProcess),
        now.toISOString(),
        now.getTime(),
      );
  }

  /** Saves progress together with the other `writes`, and says whether a stop has been asked for. */
  save(id: string, status: RunStatus, progress: Progress, writes: (() => void)[]): boolean {
    const now = new Date();
    const finishedAt = status === 'running' ? null : now.toISOString();
    const update = this.#db.prepare(
      `UPDATE runs SET status = ?, progress = ?, heartbeat_at = ?, finished_at = ? WHERE id = ?
       RETURNING stop_requested`,
    );
    return this.#db
      .transaction(() => {
        for (const write of writes) write();
        return (
          update.pluck().get(status, JSON.stringify(progress), now.getTime(), finishedAt, id) === 1
        );
      })
      .immediate();
  }

  /** A `fatal` finding is the one that ended the run, and is reported first. */
  addFinding(id: string, { code, severity, message, remedy, path }: Finding, fatal = false): void {
    this.#insertFinding.run(
      id,
      RANKS[fatal ? 'fatal' : severity],
      code,
      severity,
      message,
      remedy,
      path ?? null,
    );
  }

  addCopy(id: string, { name, size, route, check }: CopiedBlob): void {
    this.#insertCopy.run(id, name, size, route, check);
  }

  removeCopy(id: string, { name }: CopiedBlob): void {
    this.#db.prepare('DELETE FROM copied_blobs WHERE run = ? AND name = ?').run(id, name);
  }

  requestStop(id: string): void {
    this.#db.prepare('UPDATE runs SET stop_requested = 1 WHERE id = ?').run(this.report(id).run);
  }

  /** The newest first. */
  list(limit: number, set?: string): RunSummary[] {
    this.#closeAbandoned();
    const filter = set === undefined ? [] : [set];
    return this.#db
      .prepare<unknown[], RunRow>(
        `SELECT ${COLUMNS} FROM runs ${set === undefined ? '' : 'WHERE set_name = ?'} ORDER BY rowid DESC LIMIT ?`,
      )
      .all(...filter, limit)
      .map(toSummary);
  }

  isRunning(set: string): boolean {
    this.#closeAbandoned();
    return (
      this.#db.prepare(`SELECT 1 FROM runs WHERE set_name = ? AND status = 'running'`).get(set) !==
      undefined
    );
  }

  report(id: string): RunReport {
    this.#closeAbandoned();
    const row = this.#db
      .prepare<[string], RunRow>(`SELECT ${COLUMNS} FROM runs WHERE id = ?`)
      .get(id.trim().toLowerCase());
    if (!row) throw invalidInput(`There is no run "${id}".`, 'See the runs with "crossdock runs".');
    const count = this.#db.prepare<[string], number>('SELECT count(*) FROM findings WHERE run = ?');
    return {
      ...toSummary(row),
      findings: [...this.findings(row.run, MAX_REPORTED_FINDINGS)],
      findingCount: count.pluck().get(row.run) ?? 0,
    };
  }

  /** The most severe first. A negative limit means all. */
  *findings(id: string, limit = -1): Generator<Finding> {
    const rows = this.#db.prepare<[string, number], FindingRow>(
      'SELECT code, severity, message, remedy, path FROM findings WHERE run = ? ORDER BY rank, rowid LIMIT ?',
    );
    for (const { path, ...rest } of rows.iterate(id, limit))
      yield path === null ? rest : { ...rest, path };
  }

  copies(id: string): IterableIterator<CopiedBlob> {
    return this.#db
      .prepare<[string], CopiedBlob>(
        'SELECT name, size, route, checked_by AS "check" FROM copied_blobs WHERE run = ?',
      )
      .iterate(id);
  }

  #closeAbandoned(): void {
    const running = this.#db.prepare<[], { id: string; owner: string; heartbeat: number }>(
      `SELECT id, owner, heartbeat_at AS heartbeat FROM runs WHERE status = 'running'`,
    );
    for (const { id, owner, heartbeat } of running.all()) {
      const runner = JSON.parse(owner) as Owner;
      const checkable =
        runner.started !== '' &&
        runner.pidSpace === thisProcess.pidSpace &&
        runner.host === thisProcess.host;
      if (!isKnownDead(runner) && (checkable || Date.now() - heartbeat < SILENCE_LIMIT)) continue;
      const { changes } = this.#db
        .prepare(
          `UPDATE runs SET status = 'stopped', finished_at = ? WHERE id = ? AND status = 'running'`,
        )
        .run(new Date(heartbeat).toISOString(), id);
      if (changes > 0)
        this.addFinding(id, finding('interrupted', 'The process ended before the run did.'), true);
    }
  }
}

function toSummary({ progress, dryRun, ...row }: RunRow): RunSummary {
  return { ...row, dryRun: dryRun === 1, ...(JSON.parse(progress) as Progress) };
}
