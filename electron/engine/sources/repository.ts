import type { Finding } from '../../../shared/findings.ts';
import type { Blob, ContentNode } from '../staging/node.ts';
import type { BlobStore, Names, ObjectRef, ReadableStore } from '../stores/blob-store.ts';
import type { Location } from '../stores/location.ts';
import type { PathState, ScanEvent, Selection } from './source.ts';

export interface RepositorySelection extends Selection {
  includeVersions: boolean;
  /**
   * Answers if the caller has a subtree already, as it was when its top had this fingerprint. The
   * answer is those of its nodes that have an id, and the scan then leaves the subtree out.
   */
  unchanged?: (path: string, fingerprint: string) => Iterable<ContentNode[]> | undefined;
  /** For counting only: a blob whose name would have to be worked out gets an empty one. */
  unnamed?: true;
}

export interface Located {
  store: ReadableStore;
  object: ObjectRef;
}

/**
 * A source whose nodes have typed properties, and name their blobs themselves. It shows one
 * revision from opening to closing, and only ever reads.
 */
export interface Repository {
  readonly label: string;
  /** Where the blobs are that the nodes do not hold. */
  readonly datastore: Location | undefined;
  /** What opening it had to say. */
  readonly notices: Finding[];
  /** As `Source.scan`, but each node comes with its blobs, and none with `content`. */
  scan(selection: RepositorySelection, signal: AbortSignal): AsyncIterable<ScanEvent[]>;
  lookUp(path: string): Promise<PathState>;
  /** The first of a node's children, for showing to a person. Those with children of their own are `folders`. */
  childrenOf(path: string): Names;
  /** Where the bytes of one of a node's blobs are. Fails with `not-found` if they are nowhere. */
  locate(path: string, blob: Blob, signal: AbortSignal): Promise<Located>;
  /** Looks at each selected node for what its new home would object to, and then sums up. */
  review(selection: RepositorySelection): {
    of(node: ContentNode): Finding[];
    summary(): Finding[];
  };
  close(): void;
}

export interface RepositoryContext {
  /** Takes the place of the one that the repository's configuration names. */
  datastore?: Location;
  open: (location: Location) => Promise<BlobStore>;
}

export interface RepositoryKind {
  detects(location: Location): boolean;
  openRepository(location: Location, context: RepositoryContext): Promise<Repository>;
}
