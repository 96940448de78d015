import { invalidInput } from '../../../shared/findings.ts';
import type { Scope } from '../../../shared/sets.ts';
import { setIdOf } from '../staging/set-definition.ts';
import type { Location } from '../stores/location.ts';

import type { Db } from './database.ts';
import type { Vault } from './vault.ts';

/** A location at rest. It has a sealed text only when it holds a secret, and `via` for a saved connection. */
export interface SavedLocation {
  label: string;
  sealed?: string;
  via?: string;
}

export interface MigrationSet {
  id: string;
  name: string;
  kind: string;
  source: SavedLocation;
  staging: SavedLocation;
  datastore: SavedLocation | null;
  scope: Scope;
  /** The label of the container in which this set has been extracted or attached. */
  boundTo: string | null;
}

type Row = Record<'id' | 'name' | 'kind' | 'source' | 'staging' | 'scope', string> &
  Record<'datastore' | 'boundTo', string | null>;

const COLUMNS = 'id, name, kind, source, staging, datastore, scope, bound_to AS boundTo';

/** The sets that this machine knows. Names are matched without regard to case. */
export class SetStore {
  readonly #db: Db;
  readonly #vault: Vault;

  readonly #locate: (text: string) => Location;
  #unsaved: MigrationSet | undefined;

  constructor(db: Db, vault: Vault, locate: (text: string) => Location) {
    this.#locate = locate;
    this.#db = db;
    this.#vault = vault;
  }

  /** The same sets, and one more that is found by its name without being saved. */
  including(set: MigrationSet): SetStore {
    const sets = new SetStore(this.#db, this.#vault, this.#locate);
    sets.#unsaved = set;
    return sets;
  }

  list(): MigrationSet[] {
    const rows = this.#db
      .prepare<[], Row>(`SELECT ${COLUMNS} FROM sets ORDER BY name COLLATE NOCASE`)
      .all();
    return rows.map(fromRow);
  }

  find(name: string): MigrationSet | undefined {
    if (this.#unsaved?.id === setIdOf(name)) return this.#unsaved;
    const row = this.#db
      .prepare<[string], Row>(`SELECT ${COLUMNS} FROM sets WHERE id = ?`)
      .get(setIdOf(name));
    return row && fromRow(row);
  }

  get(name: string): MigrationSet {
    const set = this.find(name);
    if (set) return set;
    throw invalidInput(
      `There is no migration set "${name}".`,
      'See the sets with "crossdock set list". Create one with "set create", or take one from a staging container with "set attach".',
      'name',
    );
  }

  save(set: MigrationSet): void {
    const { id, name, kind, source, staging, datastore, scope, boundTo } = set;
    const json = [source, staging, datastore, scope].map((value) => value && JSON.stringify(value));
    this.#db
      .prepare('INSERT OR REPLACE INTO sets VALUES (?, ?, ?, ?, ?, ?, ?, ?)')
      .run(id, name, kind, ...json, boundTo);
  }

  bind({ id, staging }: MigrationSet): void {
    this.#db
      .prepare(`UPDATE sets SET bound_to = @label WHERE id = @id AND staging ->> 'label' = @label`)
      .run({ label: staging.label, id });
  }

  /** Its runs stay, but no longer belong to a set, so a new one of that name starts clean. */
  remove({ id, name }: MigrationSet): void {
    this.#db.transaction(() => {
      this.#db.prepare('DELETE FROM sets WHERE id = ?').run(id);
      this.#db.prepare('DELETE FROM uncommitted_nodes WHERE set_id = ?').run(id);
      this.#db.prepare('UPDATE runs SET set_name = NULL WHERE set_name = ?').run(name);
    })();
  }

  seal({ label, text, connection }: Location): SavedLocation {
    if (connection !== undefined) return { label, via: text };
    return text === label ? { label } : { label, sealed: this.#vault.seal(text) };
  }

  unseal({ label, sealed, via }: SavedLocation): Location {
    return this.#locate(sealed === undefined ? (via ?? label) : this.#vault.unseal(sealed));
  }
}

function fromRow(row: Row): MigrationSet {
  return {
    ...row,
    source: JSON.parse(row.source) as SavedLocation,
    staging: JSON.parse(row.staging) as SavedLocation,
    datastore: JSON.parse(row.datastore ?? 'null') as SavedLocation | null,
    scope: JSON.parse(row.scope) as Scope,
  };
}
