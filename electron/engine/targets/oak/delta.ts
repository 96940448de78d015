import type { ChangedItem } from '../../../../shared/results.ts';
import { ancestorsOf, childPath, nameOf, parentOf } from '../../staging/node.ts';
import type { PackagedRow } from '../../staging/package-records.ts';
import type { Db, Statement } from '../../state/database.ts';
import { PathTable } from '../../state/path-table.ts';
import type { NodeTypes } from './node-types.ts';
import type { Packable, Packed } from './packable.ts';

type Change = ChangedItem & { change: 'added' | 'changed' | 'moved' | 'removed' };
export type Paths = PathTable<{ path: string }>;

export interface DeltaPolicy {
  /** Whether the source's losing a node is to remove it. */
  deletes: boolean;
  /** Whether the extraction saw all of the source, so that an absence means something. */
  complete: boolean;
  /** False for a path that the set no longer takes, which the target keeps. */
  selects: (path: string) => boolean;
}

/**
 * Compares what can be packed with what earlier packages hold. FileVault gives a node a new id if
 * its own is in use elsewhere, and never changes an id, so such a node is removed and added again.
 */
export class Delta {
  /** Subtrees to remove, none inside another. */
  readonly removals: Paths;
  /** Atoms that the target has in another state. */
  readonly changed: Paths;
  /** Nodes whose references would keep a removal from being saved. */
  readonly unlinked: Paths;
  readonly staying = { lost: 0, withheld: 0 };
  /** Pages, assets and folders that the source has lost and that are to go. */
  deletions = 0;
  /** After `plan`, what the target has once the removals are installed. */
  readonly ledger: PathTable<PackagedRow>;
  readonly #packable: Packable;
  readonly #types: NodeTypes;
  readonly #policy: DeltaPolicy;
  readonly #gone: PathTable<PackagedRow>;
  /** By the path that they move to. */
  readonly #moves: PathTable<{ path: string; from: string }>;
  readonly #movedFrom: Paths;
  readonly #goneWithId: Statement<string>;

  constructor(scratch: Db, packable: Packable, types: NodeTypes, policy: DeltaPolicy) {
    this.#packable = packable;
    this.#types = types;
    this.#policy = policy;
    this.ledger = new PathTable(scratch, 'packaged');
    this.removals = new PathTable(scratch, 'removals');
    this.changed = new PathTable(scratch, 'changed_atoms');
    this.unlinked = new PathTable(scratch, 'unlinked');
    this.#gone = new PathTable(scratch, 'gone');
    this.#moves = new PathTable(scratch, 'moves');
    this.#movedFrom = new PathTable(scratch, 'moved_from');
    scratch.exec(`CREATE INDEX gone_by_id ON gone (record ->> 'id')`);
    this.#goneWithId = scratch
      .prepare<unknown[], string>(`SELECT path FROM gone WHERE record ->> 'id' = ?`)
      .pluck();
  }

  /** `note` is told of each node that is packed or goes. */
  async plan(note: (item: Change | undefined) => void, signal: AbortSignal): Promise<void> {
    const { ledger, removals } = this;
    await ledger.forEach((row) => {
      if (this.#mustGo(row)) this.#remove(row.path);
    }, signal);
    await this.#dropRemoved(signal);
    await ledger.forEach(
      ({ path, refers = [], partOf }) => {
        if (!refers.some((id) => this.#goneWithId.get(id) !== undefined)) return;
        if (this.#packable.at(path)?.node) this.unlinked.put({ path });
        else if (partOf !== undefined) removals.put({ path });
      },
      signal,
      `record ->> 'refers' IS NOT NULL`,
    );
    await this.#dropRemoved(signal);
    await removals.forEach(({ path }) => {
      if (this.#isInsideRemoval(path)) removals.delete(path);
    }, signal);
    await ledger.forEach((row) => {
      this.#settleAbsence(row);
    }, signal);
    await this.#packable.forEach((packed) => {
      if (packed.node && !packed.outline) note(this.#changeOf(packed));
    }, signal);
    await this.#gone.forEach(({ path, partOf }) => {
      if (this.#packable.at(path)?.node ?? this.#movedFrom.at(path)) return;
      if (partOf === undefined) this.deletions++;
      note({ change: 'removed', path });
    }, signal);
  }

  #isLost(path: string): boolean {
    return !this.#packable.at(path) && this.#policy.selects(path);
  }

  #mustGo({ path, id, partOf }: PackagedRow): boolean {
    const now = this.#packable.at(path)?.node;
    const elsewhere = id === undefined ? undefined : this.#packable.pathOf(id);
    if ((elsewhere ?? path) !== path || (now?.id !== undefined && now.id !== id)) return true;
    const { deletes, complete } = this.#policy;
    return partOf === undefined && deletes && complete && this.#isLost(path);
  }

  #remove(path: string): void {
    const parent = parentOf(path);
    const { type } = this.#packable.at(parent)?.node ?? {};
    // A parent that is lost has no known type any more, and is of no use without its content.
    const takesParent =
      type === undefined
        ? nameOf(path) === 'jcr:content'
        : this.#types.requires(type, nameOf(path));
    if (takesParent && this.ledger.at(parent)) this.#remove(parent);
    else this.removals.put({ path });
  }

  #isInsideRemoval(path: string): boolean {
    return ancestorsOf(path).some((above) => this.removals.at(above));
  }

  async #dropRemoved(signal: AbortSignal): Promise<void> {
    if (this.removals.count() === 0) return;
    await this.ledger.forEach((row) => {
      if (this.removals.at(row.path) ?? this.#gone.at(parentOf(row.path))) this.#drop(row);
    }, signal);
  }

  #drop(row: PackagedRow): void {
    this.ledger.delete(row.path);
    this.#gone.put(row);
  }

  /** Losing a part is a change to its atom, which is then replaced whole. */
  #settleAbsence(row: PackagedRow): void {
    const { path, partOf } = row;
    const { deletes, complete } = this.#policy;
    if (this.#packable.at(path)?.node) return;
    const lost = this.#isLost(path);
    if (lost && partOf === undefined) this.staying[deletes ? 'withheld' : 'lost']++;
    if (partOf === undefined || !this.#packable.at(partOf)?.node) return;
    if (lost && complete) {
      this.changed.put({ path: partOf });
      this.#drop(row);
    } else this.#packable.mention(path);
  }

  #changeOf({ path, partOf = path, node, essence }: Packed): Change | undefined {
    const row = this.ledger.at(path);
    if (row?.essence !== essence && this.ledger.at(partOf)) this.changed.put({ path: partOf });
    if (row) return row.essence === essence ? undefined : { change: 'changed', path };
    const id = node?.id;
    const above = this.#moves.at(parentOf(path));
    const from =
      id === undefined ? above && childPath(above.from, nameOf(path)) : this.#goneWithId.get(id);
    if (from === undefined || from === path || !this.#gone.at(from))
      return { change: this.#gone.at(path) ? 'changed' : 'added', path };
    this.#moves.put({ path, from });
    this.#movedFrom.put({ path: from });
    return { change: 'moved', path, from };
  }
}
