import { ancestorsOf, parentOf, sizeOf, type ContentNode } from '../../staging/node.ts';
import type { Db } from '../../state/database.ts';
import { PathTable } from '../../state/path-table.ts';
import type { Delta, Paths } from './delta.ts';
import { referencesOf, type Packable, type Packed } from './packable.ts';
import { referredBy } from './references.ts';

/**
 * In install order. Only `replace` ever deletes, and it is used only for what is to be removed and
 * for the inside of a changed atom. A Reference must lead somewhere whenever FileVault saves, which
 * it does every 1,024 nodes, so references come last.
 */
export const STAGES = {
  unlink: { mode: 'update', access: 'ignore', references: 'none' },
  remove: { mode: 'replace', access: 'overwrite', references: 'none' },
  users: { mode: 'merge', access: 'merge', references: 'none' },
  groups: { mode: 'merge', access: 'merge', references: 'none' },
  add: { mode: 'update', access: 'merge', references: 'none' },
  change: { mode: 'replace', access: 'overwrite', references: 'none' },
  finish: { mode: 'update', access: 'merge', references: 'inside' },
  link: { mode: 'update', access: 'merge', references: 'all' },
} as const;
export type Stage = keyof typeof STAGES;

/** One filter root, and how much at and below it the package holds. */
export interface Unit {
  path: string;
  extent: 'subtree' | 'atom' | 'node' | 'nothing';
}

export interface PlannedPackage extends Load {
  name: string;
  stage: Stage;
  units: number;
}

/** `bytes` is an upper bound on what it adds to a zip. */
interface Load {
  bytes: number;
  nodes: number;
}

/** FileVault tries every filter on every path, and holds a whole document in one session. */
const MOST = { units: 2000, nodes: 200_000 };
const OVERHEAD = { package: 16_000, entry: 200 };

interface Sums {
  path: string;
  subtree: Load;
  atom: Load;
  /** Whether some of the subtree is not to be added, or not in the same stage. */
  mixed: boolean;
}

/** Cuts a delta into packages, and notes in its ledger which one holds each node. */
export class PackagePlan {
  readonly packages: PlannedPackage[] = [];
  readonly #scratch: Db;
  readonly #packable: Packable;
  readonly #delta: Delta;
  readonly #settings;
  readonly #sums: PathTable<Sums>;
  /** The nodes that are packed whole, with the package and whether their children come too. */
  readonly #placed: PathTable<{ path: string; package: string; whole: boolean }>;
  readonly #unfinished: Paths;
  readonly #addUnit;

  /** With `everything`, nodes that earlier packages hold are added again. */
  constructor(
    scratch: Db,
    packable: Packable,
    delta: Delta,
    settings: { stem: string; limit: number; binaryless: boolean; everything: boolean },
  ) {
    this.#scratch = scratch;
    this.#packable = packable;
    this.#delta = delta;
    this.#settings = settings;
    this.#sums = new PathTable(scratch, 'sums');
    this.#placed = new PathTable(scratch, 'placed');
    this.#unfinished = new PathTable(scratch, 'unfinished');
    scratch.exec(
      'CREATE TABLE units (package TEXT, path TEXT, extent TEXT, PRIMARY KEY (package, path)) WITHOUT ROWID',
    );
    this.#addUnit = scratch.prepare('INSERT INTO units VALUES (?, ?, ?)');
  }

  /** In order of path. */
  unitsOf({ name }: PlannedPackage): Unit[] {
    return this.#scratch
      .prepare<[string], Unit>('SELECT path, extent FROM units WHERE package = ? ORDER BY path')
      .all(name);
  }

  /** Whether this delivery holds a node whole. */
  holds(path: string): boolean {
    return this.#placed.at(path) !== undefined;
  }

  async make(signal: AbortSignal): Promise<void> {
    const packable = this.#packable;
    const { unlinked, removals, changed, ledger } = this.#delta;
    const alone =
      (stage: Stage) =>
      ({ path }: { path: string }): void => {
        const node = packable.at(path)?.node;
        if (node) this.#put(stage, { path, extent: 'node' }, this.#loadOf(node));
      };
    await packable.forEachBackwards((packed) => {
      this.#sum(packed);
    }, signal);

    await unlinked.forEach((each) => {
      alone('unlink')(each);
      this.#unfinished.put(each);
    }, signal);
    await removals.forEach(
      ({ path }) => this.#put('remove', { path, extent: 'nothing' }, { bytes: 0, nodes: 0 }),
      signal,
    );
    for (const stage of ['users', 'groups'] as const) {
      if (!packable.principals.has(stage)) continue;
      await packable.forEach(
        (packed) => {
          this.#place(stage, packed, this.#isNew(packed) || changed.at(packed.path) !== undefined);
        },
        signal,
        `record ->> 'principal' = '${stage}'`,
      );
    }
    const isContent = `record ->> 'principal' IS NULL`;
    await packable.forEach(
      (packed) => {
        this.#place('add', packed, this.#isNew(packed));
      },
      signal,
      isContent,
    );
    if (changed.count() > 0)
      await packable.forEach(
        (packed) => {
          this.#place('change', packed, changed.at(packed.path) !== undefined);
        },
        signal,
        isContent,
      );
    await this.#unfinished.forEach(alone('finish'), signal);
    await this.#unfinished.forEach((each) => {
      const node = packable.at(each.path)?.node;
      if (node && referencesOf(node).some((id) => packable.pathOf(id) === undefined))
        alone('link')(each);
    }, signal);

    await this.#placed.forEach(({ path, package: name }) => {
      const { node, partOf, essence = '' } = packable.at(path) ?? {};
      const refers = node ? referencesOf(node) : [];
      if (node)
        ledger.put({
          path,
          partOf,
          id: node.id,
          essence,
          ...(refers.length > 0 && { refers }),
          package: name,
        });
    }, signal);
  }

  #isNew({ path }: Packed): boolean {
    return this.#settings.everything || !this.#delta.ledger.at(path);
  }

  #loadOf(node: ContentNode): Load {
    const referred = this.#settings.binaryless ? referredBy(node) : [];
    const carried = sizeOf(node) - sizeOf({ ...node, blobs: referred });
    const text = Buffer.byteLength(JSON.stringify([node.path, node.properties, node.order]));
    return {
      bytes: Math.ceil(carried * 1.002) + text + node.blobs.length * entryBytes(node.path),
      nodes: 1,
    };
  }

  /** Children come first. */
  #sum(packed: Packed): void {
    const { path, node, partOf, principal } = packed;
    if (!node || packed.outline) return;
    const plus = (a: Load, b: Load): Load => ({
      bytes: a.bytes + b.bytes,
      nodes: a.nodes + b.nodes,
    });
    const addTo = (at: string, subtree: Load, atom: Load, mixed: boolean): Sums => {
      const earlier = this.#sums.at(at);
      const sums = earlier
        ? {
            path: at,
            subtree: plus(earlier.subtree, subtree),
            atom: plus(earlier.atom, atom),
            mixed: earlier.mixed || mixed,
          }
        : { path: at, subtree, atom, mixed };
      this.#sums.put(sums);
      return sums;
    };
    const load = this.#loadOf(node);
    const own = addTo(path, load, load, principal !== undefined || !this.#isNew(packed));
    addTo(
      parentOf(path),
      own.subtree,
      partOf === undefined ? { bytes: 0, nodes: 0 } : own.atom,
      own.mixed,
    );
  }

  /** Parents come first. `due` says whether an atom that starts here belongs in this stage. */
  #place(stage: Stage, { path, node, outline, partOf }: Packed, due: boolean): void {
    if (!node || outline) return;
    const above = this.#placed.at(parentOf(path));
    const inherits = above && (partOf !== undefined || (above.whole && stage === 'add'));
    const sums = !inherits && partOf === undefined && due ? this.#sums.at(path) : undefined;
    if (inherits) this.#placed.put({ ...above, path });
    else if (!sums) return;
    else {
      const { subtree, atom, mixed } = sums;
      const isPrincipal = stage === 'users' || stage === 'groups';
      const whole =
        stage === 'add' &&
        !mixed &&
        this.#fits(subtree, { bytes: OVERHEAD.package + unitBytes(path), nodes: 0 });
      const name = this.#put(
        stage,
        { path, extent: whole || isPrincipal ? 'subtree' : 'atom' },
        whole ? subtree : atom,
      );
      this.#placed.put({ path, package: name, whole });
      // A new node lands behind its siblings. A changed parent puts them in order itself.
      const parent = this.#packable.at(parentOf(path));
      if (
        stage === 'add' &&
        parent?.node?.order &&
        !parent.outline &&
        !this.#delta.changed.at(parent.path)
      )
        this.#unfinished.put({ path: parent.path });
    }
    if (referencesOf(node).length > 0) this.#unfinished.put({ path });
  }

  #fits(load: Load, into: Load): boolean {
    return into.bytes + load.bytes <= this.#settings.limit && into.nodes + load.nodes <= MOST.nodes;
  }

  /** Returns the name of the package that the unit went into. */
  #put(stage: Stage, { path, extent }: Unit, { bytes, nodes }: Load): string {
    const load = { bytes: bytes + unitBytes(path), nodes };
    let last = this.packages.at(-1);
    if (last?.stage !== stage || last.units === MOST.units || !this.#fits(load, last)) {
      const name = `${this.#settings.stem}-${String(this.packages.length + 1).padStart(5, '0')}-${stage}.zip`;
      this.packages.push((last = { name, stage, bytes: OVERHEAD.package, nodes: 0, units: 0 }));
    }
    last.bytes += load.bytes;
    last.nodes += nodes;
    last.units++;
    this.#addUnit.run(last.name, path, extent);
    return last.name;
  }
}

/** A zip has each entry's name twice. */
const entryBytes = (path: string): number => OVERHEAD.entry + 3 * Buffer.byteLength(path);

/** Its filter, its document, and those of its ancestors. */
const unitBytes = (path: string): number =>
  (ancestorsOf(path).length + 1) * (entryBytes(path) + OVERHEAD.entry);
