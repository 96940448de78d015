import { invalidInput } from '../../../shared/findings.ts';
import { liveNouns, type LiveKind } from '../../../shared/live.ts';
import type { ConnectionStore } from '../connections/connection-store.ts';
import type { Db } from '../state/database.ts';
import { foldName, newName } from '../state/names.ts';
import type { Vault } from '../state/vault.ts';

export interface ShelfStores {
  state: Db;
  vault: Vault;
  connections: ConnectionStore;
}

export type Secrets<Name extends string> = Partial<Record<Name, string>>;

const TABLES: Record<LiveKind, string> = {
  tables: 'table_sets',
  topics: 'topic_sets',
  sync: 'sync_sets',
};

/**
 * The saved sets of one kind, each a `View` that may be shown and secrets that may not. `Opened` has
 * both. Names are matched without regard to case.
 */
export abstract class Shelf<
  View extends { name: string },
  Input extends { name: string },
  Opened,
  Secret extends string = string,
> {
  readonly kind: LiveKind;
  protected readonly connections: ConnectionStore;
  readonly #db: Db;
  readonly #vault: Vault;
  readonly #table: string;

  protected constructor({ state, vault, connections }: ShelfStores, kind: LiveKind) {
    this.kind = kind;
    this.connections = connections;
    this.#db = state;
    this.#vault = vault;
    this.#table = TABLES[kind];
  }

  abstract create(input: Input): View;

  /** Takes a view that is not saved here too, as a plan's step has. */
  abstract open(view: View, secrets?: Secrets<Secret>): Opened;

  /** Refuses changes that could not be opened, and then saves none of them. */
  protected abstract save(earlier: View, kept: Secrets<Secret>, changes: Partial<Input>): View;

  /** The labels of the servers that it reaches. */
  protected abstract serversOf(view: View): (string | null)[];

  edit(name: string, changes: Partial<Input>): View {
    const view = this.get(name);
    return this.save(view, this.secretsOf(view), changes);
  }

  /** A set that reaches a server through this saved connection. */
  using(connection: string): View | undefined {
    const isThrough = (label: string | null): boolean =>
      label !== null &&
      !label.includes('://') &&
      foldName(label).startsWith(`${foldName(connection)}:`);
    return this.list().find((view) => this.serversOf(view).some(isThrough));
  }

  list(): View[] {
    const rows = this.#db
      .prepare<[], string>(`SELECT view FROM ${this.#table} ORDER BY id`)
      .pluck()
      .all();
    return rows.map((row) => JSON.parse(row) as View);
  }

  find(name: string): View | undefined {
    return this.list().find((each) => foldName(each.name) === foldName(name));
  }

  get(name: string): View {
    const view = this.find(name);
    if (view) return view;
    throw invalidInput(
      `There is no ${liveNouns[this.kind]} "${name}".`,
      `See them with "crossdock ${this.kind} list".`,
      'name',
    );
  }

  remove(name: string): void {
    this.#db.prepare(`DELETE FROM ${this.#table} WHERE id = ?`).run(foldName(name));
  }

  protected newName(typed: string): string {
    return newName(liveNouns[this.kind], typed, (name) => this.find(name));
  }

  protected secretsOf({ name }: View): Secrets<Secret> {
    const sealed = this.#db
      .prepare<[string], string | null>(`SELECT sealed_secrets FROM ${this.#table} WHERE id = ?`)
      .pluck()
      .get(foldName(name));
    return sealed ? (JSON.parse(this.#vault.unseal(sealed)) as Record<Secret, string>) : {};
  }

  protected put(view: View, secrets: Secrets<Secret>): View {
    const text = JSON.stringify(secrets);
    this.#db
      .prepare(`INSERT OR REPLACE INTO ${this.#table} VALUES (?, ?, ?)`)
      .run(
        foldName(view.name),
        JSON.stringify(view),
        text === '{}' ? null : this.#vault.seal(text),
      );
    return view;
  }
}
