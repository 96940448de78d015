import { finding, type Finding } from '../../../../shared/findings.ts';
import type { Scope } from '../../../../shared/sets.ts';
import { selectorOf, type Selector } from '../../sources/selection.ts';
import type { Entry } from '../../staging/entry.ts';
import {
  ancestorsOf,
  isWithin,
  minimalPaths,
  parentOf,
  textOf,
  type ContentNode,
} from '../../staging/node.ts';
import type { Db } from '../../state/database.ts';
import { PathTable } from '../../state/path-table.ts';
import { NameRegister } from '../../stores/name-register.ts';
import type { NameRules } from '../../stores/probe.ts';
import { sourcePathsOf, targetPathOf, type Mapping } from './mappings.ts';
import type { Naming } from './file-view.ts';
import { MADE_FROM } from './repository-files.ts';
import type { Tree } from './tree.ts';
import { newWanted, scaffoldAt, type Wanted } from './wanted.ts';

/** A node that has no place in the target. Its `path` is the one in the source. */
export interface Unplaced {
  path: string;
  finding: Finding;
}

/** A set's scope when its nodes were read, and as it is now. */
export type Scopes = Record<'staged' | 'current', Scope>;

/** Decides where each of a set's nodes goes in a tree, and which cannot go there. */
export class Placement {
  /** Whatever is wanted here lies in a folder that is wanted too. */
  readonly wanted: Wanted;
  readonly unplaced: PathTable<Unplaced>;
  readonly names: NameRegister;

  /** All that the set covers lies at or below these paths of the target. */
  readonly roots: string[];
  /** Those that matched no node. Valid after `place`. */
  readonly unusedMappings: Set<Mapping>;
  readonly #tree: Tree;
  readonly #naming: Naming;
  readonly #selector: Selector;
  readonly #mappings: Mapping[];
  readonly #tops: string[];
  readonly #current: Selector;
  readonly #ancestors = new Map<string, Entry>();

  constructor(
    scratch: Db,
    tree: Tree,
    { staged: scope, current }: Scopes,
    naming: Naming,
    mappings: Mapping[],
    rules: NameRules,
  ) {
    this.#naming = naming;
    this.#current = selectorOf(current);
    this.wanted = newWanted(scratch);
    this.unplaced = new PathTable(scratch, 'unplaced');
    this.names = new NameRegister(scratch, tree, rules);
    this.#selector = selectorOf(scope);
    this.unusedMappings = new Set(mappings);
    this.#tree = tree;
    this.#mappings = mappings;
    const inner = mappings
      .map(({ from }) => from)
      .filter((from) => this.#selector.selects(naming.nodePathOf(from)));
    this.#tops = [...scope.paths.flatMap(naming.placesOf), ...inner].map((path) =>
      this.targetPathOf(path),
    );
    this.roots = minimalPaths(
      this.#tops.filter((path) => path === '/' || !tree.refusal(path.slice(1))),
    );
  }

  targetPathOf(path: string): string {
    return targetPathOf(this.#mappings, path);
  }

  /** Whether a path of the target is one that the set would fill, if the source had something there. */
  covers(path: string): boolean {
    return sourcePathsOf(this.#mappings, path).some((source) => this.selects(source));
  }

  /** An exclusion protects what is at the target at once, not only after the next extraction. */
  selects(source: string, node = this.#naming.nodePathOf(source)): boolean {
    return this.#selector.selects(node) && this.#current.selects(node);
  }

  async place(
    nodes: AsyncIterable<ContentNode[]> | Iterable<ContentNode[]>,
    signal: AbortSignal,
  ): Promise<void> {
    const { wanted } = this;
    await wanted.absorb(nodes, (node) => {
      this.#take(node);
    });
    const needed = this.#tops.filter((top) => wanted.at(top)).flatMap(ancestorsOf);
    for (const path of new Set(['/', ...needed])) {
      if (!wanted.at(path) && !this.names.claim(path))
        wanted.put(scaffoldAt(path, this.#ancestors.get(path)));
    }
    await wanted.forEach(({ path, entry, scaffold }) => {
      const parent = parentOf(path);
      if (wanted.at(parent)?.entry?.type === 'folder') return;
      wanted.delete(path);
      const message = `${path} cannot be written, because ${parent} cannot be a folder in ${this.#tree.label}.`;
      if (!scaffold) this.#refuse(entry?.source ?? path, finding('name-clash', message));
    }, signal);
    await this.#markEmptyFolders(signal);
  }

  #take(node: ContentNode): void {
    const path = this.targetPathOf(node.path);
    for (const mapping of this.unusedMappings)
      if (isWithin(node.path, mapping.from)) this.unusedMappings.delete(mapping);
    const entry = this.#entryFor(node);
    if (!entry) return;
    const madeFrom = textOf(node, MADE_FROM);
    if (madeFrom !== undefined) entry.node = madeFrom;
    if (this.#selector.leadsTo(madeFrom ?? this.#naming.nodePathOf(node.path))) {
      if (entry.type === 'folder') this.#ancestors.set(path, entry);
      return;
    }
    const rival = this.wanted.at(path)?.entry;
    if (rival?.type === 'folder' && entry.type === 'folder') return;
    const objection =
      (rival ?? (path === '/' && entry.type !== 'folder'))
        ? finding(
            'name-clash',
            `${madeFrom ?? node.path} and ${rival?.node ?? rival?.source ?? "the target's root"} would both be ${path}.`,
            {
              remedy: 'Change the mappings, or exclude one of them.',
            },
          )
        : this.names.claim(path);
    if (objection) this.#refuse(node.path, objection);
    else this.wanted.put({ path, entry });
  }

  #entryFor(node: ContentNode): Entry | undefined {
    const {
      path: source,
      type,
      blobs: [blob],
    } = node;
    const target = textOf(node, 'target');
    const attributes = this.#tree.attributesFor(node);
    if (attributes && type === 'folder') return { type, attributes, source };
    if (attributes && type === 'file' && blob) return { type, blob, attributes, source };
    if (attributes && type === 'symlink' && target && !target.includes('\0'))
      return { type, target, attributes, source };
    this.#refuse(
      source,
      !attributes && type === 'symlink'
        ? finding('link-left-out', `${source} is a link, which ${this.#tree.label} cannot hold.`)
        : finding(
            'staging-damaged',
            `${source} is staged as a ${type} that cannot be written as a file, folder or link.`,
          ),
    );
    return undefined;
  }

  #refuse(path: string, objection: Finding): void {
    this.unplaced.put({ path, finding: { ...objection, path } });
  }

  async #markEmptyFolders(signal: AbortSignal): Promise<void> {
    const { whenEmpty } = this.#tree;
    if (Object.keys(whenEmpty).length === 0) return;
    await this.wanted.forEach(({ path, entry }) => {
      if (entry?.type !== 'folder' || path === '/' || this.wanted.hasBelow(path)) return;
      this.wanted.put({
        path,
        entry: { ...entry, attributes: { ...entry.attributes, ...whenEmpty } },
      });
    }, signal);
  }
}
