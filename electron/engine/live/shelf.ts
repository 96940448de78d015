import { invalidInput } from '../../../shared/findings.ts';
import type { Db } from '../state/database.ts';
import { newName } from '../state/names.ts';
import type { Vault } from '../state/vault.ts';

/** The name that servers know a set by. */
export const liveIdOf = (name: string): string => name.trim().normalize('NFC').toLowerCase();

/** The saved sets of one kind, each a view that may be shown and secrets that may not. Names are matched without regard to case. */
export class Shelf<View extends { name: string }, Secret extends string> {
  readonly #db: Db;
  readonly #vault: Vault;
  readonly #kind: { table: string; noun: string; command: string };

  constructor(
    { state, vault }: { state: Db; vault: Vault },
    kind: { table: string; noun: string; command: string },
  ) {
    this.#db = state;
    this.#vault = vault;
    this.#kind = kind;
  }

  list(): View[] {
    const rows = this.#db
      .prepare<[], string>(`SELECT view FROM ${this.#kind.table} ORDER BY id`)
      .pluck()
      .all();
    return rows.map((row) => JSON.parse(row) as View);
  }

  find(name: string): View | undefined {
    return this.list().find((each) => liveIdOf(each.name) === liveIdOf(name));
  }

  get(name: string): View {
    const { noun, command } = this.#kind;
    const view = this.find(name);
    if (view) return view;
    throw invalidInput(
      `There is no ${noun} "${name}".`,
      `See them with "crossdock ${command} list".`,
      'name',
    );
  }

  remove(name: string): void {
    this.#db.prepare(`DELETE FROM ${this.#kind.table} WHERE id = ?`).run(liveIdOf(name));
  }

  protected newName(typed: string): string {
    return newName(this.#kind.noun, typed, (name) => this.find(name));
  }

  protected secretsOf({ name }: View): Partial<Record<Secret, string>> {
    const sealed = this.#db
      .prepare<[string], string | null>(
        `SELECT sealed_secrets FROM ${this.#kind.table} WHERE id = ?`,
      )
      .pluck()
      .get(liveIdOf(name));
    return sealed ? (JSON.parse(this.#vault.unseal(sealed)) as Record<Secret, string>) : {};
  }

  protected put(view: View, secrets: Partial<Record<Secret, string>>): View {
    const text = JSON.stringify(secrets);
    this.#db
      .prepare(`INSERT OR REPLACE INTO ${this.#kind.table} VALUES (?, ?, ?)`)
      .run(
        liveIdOf(view.name),
        JSON.stringify(view),
        text === '{}' ? null : this.#vault.seal(text),
      );
    return view;
  }
}
