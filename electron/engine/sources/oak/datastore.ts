import type { BlobStore } from '../../stores/blob-store.ts';
import { keyOf } from '../../stores/layouts.ts';
import type { Location } from '../../stores/location.ts';
import { parseLocation } from '../../stores/parse-location.ts';
import { StoreError, unless } from '../../stores/store-error.ts';
import type { Located, RepositoryContext } from '../repository.ts';

interface Place {
  location: Location;
  /** The keys that a name may have there, the likeliest first. */
  keysOf: (name: string) => string[];
  store?: Promise<BlobStore>;
}

function keysIn({ folder }: Location): Place['keysOf'] {
  return (name) =>
    folder === undefined
      ? [keyOf(name, 'oak-cloud'), keyOf(name, 'oak-file'), name, `dataStore_${name}`]
      : [
          keyOf(name, 'oak-file'),
          keyOf(name, 'oak-cloud'),
          name,
          `upload/${keyOf(name, 'oak-file')}`,
        ];
}

/** Finds blobs by name. A store is opened only once a blob is looked for in it. */
export class DataStore {
  readonly #places: Place[];
  readonly #whyNone: string;
  readonly location: Location | undefined;
  readonly #open: RepositoryContext['open'];

  constructor(
    location: Location | undefined,
    { uploadCaches, whyNone }: { uploadCaches: string[]; whyNone: string },
    open: RepositoryContext['open'],
  ) {
    this.location = location;
    this.#open = open;
    this.#whyNone = whyNone;
    // A blob leaves the cache only once the store has it, so in this order it cannot be missed.
    this.#places = [
      ...uploadCaches.map((folder) => ({
        location: parseLocation(folder),
        keysOf: (name: string) => [keyOf(name, 'oak-file')],
      })),
      ...(location ? [{ location, keysOf: keysIn(location) }] : []),
    ];
  }

  async locate(name: string, signal: AbortSignal): Promise<Located> {
    for (const place of this.#places) {
      const store = await (place.store ??= this.#open(place.location));
      for (const key of place.keysOf(name)) {
        const found = await unless(['not-found'], store.stat(key, signal));
        if (found) return { store, object: { key, size: found.size, version: found.version } };
      }
    }
    if (this.location) throw new StoreError('not-found', `It is not in ${this.location.label}.`);
    throw new StoreError(
      'no-store',
      `The content refers to blobs in a data store, and ${this.#whyNone}.`,
      {
        remedy: 'Give the set its data store with --datastore.',
      },
    );
  }
}
