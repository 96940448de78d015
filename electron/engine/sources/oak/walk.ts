import { setImmediate as nextTurn } from 'node:timers/promises';
import { finding } from '../../../../shared/findings.ts';
import { historyPathOf, VERSION_STORAGE } from '../../../../shared/jcr.ts';
import { ancestorsOf, childPath, isWithin, type ContentNode } from '../../staging/node.ts';
import type { RepositorySelection } from '../repository.ts';
import type { ScanEvent } from '../source.ts';
import type { Binaries } from './binaries.ts';
import { schemaOf } from './schema.ts';
import type { Child } from './tarmk/child-map.ts';
import { Damage } from './tarmk/damage.ts';
import { isHidden, NodeState, type Properties } from './tarmk/node-state.ts';
import type { SegmentStore } from './tarmk/segment-store.ts';
import type { RecordId } from './tarmk/segment.ts';
import { labelOf } from './tarmk/values.ts';

const BATCH = { nodes: 1000, milliseconds: 25 };
const DEEPEST = 1000;

export interface Revision {
  store: SegmentStore;
  root: NodeState;
  binaries: Binaries;
}

/** A node whose children are being gone through. */
interface Open {
  path: string;
  id: RecordId;
  children: Iterator<Child>;
}

/** Reading outside a segment is a `RangeError`. */
export function asDamage(error: unknown): Damage {
  if (error instanceof Damage) return error;
  if (error instanceof RangeError) return new Damage('A record runs past the end of its segment.');
  throw error;
}

/** One pass over the chosen nodes, depth first. Damage costs only the subtree that it is in. */
export class Walk {
  readonly #revision: Revision;
  readonly #selection: RepositorySelection;
  readonly #signal: AbortSignal;
  readonly #followsHistories: boolean;
  /** The ancestors that very many histories share. */
  readonly #outlined = new Set<string>();
  readonly #events: ScanEvent[] = [];
  #due = performance.now() + BATCH.milliseconds;

  constructor(revision: Revision, selection: RepositorySelection, signal: AbortSignal) {
    this.#revision = revision;
    this.#selection = selection;
    this.#signal = signal;
    const { includeVersions, paths } = selection;
    this.#followsHistories =
      includeVersions && !paths.some((top) => isWithin(VERSION_STORAGE, top));
  }

  async *batches(): AsyncGenerator<ScanEvent[]> {
    for (const top of this.#selection.paths) yield* this.#from(top, true);
    yield this.#events;
  }

  async *#from(top: string, required: boolean): AsyncGenerator<ScanEvent[]> {
    const { root } = this.#revision;
    let start: NodeState | undefined;
    try {
      start = root.descendant(top);
      for (const path of start || required ? ancestorsOf(top) : []) {
        const state = this.#outlined.has(path) ? undefined : root.descendant(path);
        if (path.length <= VERSION_STORAGE.length + '/aa'.length) this.#outlined.add(path);
        if (state) this.#events.push({ type: 'item', node: this.#outline(path, state) });
      }
    } catch (error) {
      this.#gap(top, error);
      return;
    }
    if (start) yield* this.#subtree(top, start.id);
    else if (required) {
      const remedy = 'Restore it in the source, or take the path out of the set.';
      const reason = finding('item-vanished', `${top} is no longer in the repository.`, {
        path: top,
        remedy,
      });
      this.#events.push({ type: 'gap', path: top, finding: reason });
    }
  }

  async *#subtree(top: string, topId: RecordId): AsyncGenerator<ScanEvent[]> {
    const { store } = this.#revision;
    const open: Open[] = [];
    for (
      let next: [string, RecordId] | undefined = [top, topId];
      next;
      next = this.#advance(open)
    ) {
      const [path, id] = next;
      const fingerprint = labelOf(id);
      const earlier = this.#selection.unchanged?.(path, fingerprint);
      if (earlier) {
        // A history can change while its node does not.
        for (const nodes of this.#followsHistories ? earlier : [])
          for (const history of nodes.flatMap((each) => historyPathOf(each) ?? []))
            yield* this.#from(history, false);
        if (this.#isDue()) yield await this.#flush();
        continue;
      }
      let node: ContentNode;
      try {
        if (
          open.length > DEEPEST ||
          open.some((each) => each.id.number === id.number && each.id.uuid === id.uuid)
        )
          throw new Damage(
            `The node ${fingerprint} lies inside itself, or over 1,000 levels deep.`,
          );
        const state = new NodeState(store, id);
        const properties = state.properties();
        node = this.#node(path, state, properties, fingerprint);
        if (properties.binaries.length > 0) await this.#addBinaries(node, properties);
        if (state.template.children !== 'none')
          open.push({ path, id, children: state.children()[Symbol.iterator]() });
      } catch (error) {
        this.#gap(path, error);
        if (this.#isDue()) yield await this.#flush();
        continue;
      }
      this.#events.push({ type: 'item', node });
      const history = this.#followsHistories && historyPathOf(node);
      if (history) yield* this.#from(history, false);
      if (this.#isDue()) yield await this.#flush();
    }
  }

  #advance(open: Open[]): [string, RecordId] | undefined {
    for (let parent; (parent = open.at(-1));) {
      try {
        const step = parent.children.next();
        if (step.done) open.pop();
        else if (this.#takes(parent.path, step.value[0]))
          return [childPath(parent.path, step.value[0]), step.value[1]];
      } catch (error) {
        open.pop();
        this.#gap(parent.path, error);
      }
    }
    return undefined;
  }

  #takes(parent: string, name: string): boolean {
    if (isHidden(name)) return false;
    if (/^\.{0,2}$|\//.test(name))
      throw new Damage(`"${name.slice(0, 200)}" cannot be the name of a node.`);
    const path = childPath(parent, name);
    return (
      !this.#selection.excludes(path) &&
      (this.#selection.includeVersions || path !== VERSION_STORAGE)
    );
  }

  /** All that is kept of a node that only leads to the chosen ones, so that other changes there do not count. */
  #outline(path: string, { template }: NodeState): ContentNode {
    const { primaryType = '', mixins } = template;
    const node: ContentNode = {
      path,
      type: primaryType,
      state: path.startsWith(`${VERSION_STORAGE}/`) ? 'historical' : 'current',
      properties: mixins ? { 'jcr:mixinTypes': { type: 'Name', value: mixins } } : {},
      blobs: [],
    };
    if (path === '/') node.schema = schemaOf(this.#revision.store, this.#revision.root);
    return node;
  }

  #node(
    path: string,
    state: NodeState,
    { texts, childOrder }: Properties,
    fingerprint: string,
  ): ContentNode {
    const node = this.#outline(path, state);
    node.fingerprint = fingerprint;
    for (const [name, property] of texts) {
      setProperty(node, name, property);
      if (name === 'jcr:uuid' && typeof property.value === 'string') node.id = property.value;
    }
    if (childOrder) {
      const names = new Set<string>();
      for (const [name] of state.children()) if (this.#takes(path, name)) names.add(name);
      const order = [...childOrder.filter((name) => names.delete(name)), ...names];
      if (order.length > 1) node.order = order;
    }
    return node;
  }

  async #addBinaries(node: ContentNode, { binaries }: Properties): Promise<void> {
    const { unnamed = false } = this.#selection;
    for (const [name, value] of binaries.sort(([a], [b]) => (a < b ? -1 : 1))) {
      const names = [];
      for (const binary of [value].flat()) {
        const blob = await this.#revision.binaries.identify(binary, unnamed, this.#signal);
        node.blobs.push(blob);
        names.push(blob.name);
      }
      setProperty(node, name, {
        type: 'Binary',
        value: Array.isArray(value) ? names : names.join(),
      });
    }
  }

  #gap(path: string, error: unknown): void {
    const { finding: reason } = asDamage(error);
    const message = `${path} cannot be read in full. ${reason.message}`;
    this.#events.push({ type: 'gap', path, finding: { ...reason, message, path } });
  }

  #isDue(): boolean {
    return this.#events.length >= BATCH.nodes || performance.now() > this.#due;
  }

  /** Reading segments is synchronous, so this is where the engine answers others. */
  async #flush(): Promise<ScanEvent[]> {
    await nextTurn();
    this.#signal.throwIfAborted();
    this.#due = performance.now() + BATCH.milliseconds;
    return this.#events.splice(0);
  }
}

/** Assigning to "__proto__", which is a legal name, would lose the property. */
function setProperty(
  { properties }: ContentNode,
  name: string,
  value: ContentNode['properties'][string],
): void {
  if (name === '__proto__') Object.defineProperty(properties, name, { value, enumerable: true });
  else properties[name] = value;
}
