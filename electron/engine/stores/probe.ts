import { randomUUID } from 'node:crypto';
import { listAll, type BlobStore } from './blob-store.ts';
import { isStoreError, StoreError, unless } from './store-error.ts';

/** How a store treats names, as found by trying. A mounted share need not follow this machine's rules. */
export interface NameRules {
  ignoresCase: boolean;
  ignoresUnicodeForm: boolean;
  windowsNames: boolean;
}

export const EXACT_NAMES: NameRules = {
  ignoresCase: false,
  ignoresUnicodeForm: false,
  windowsNames: false,
};

/**
 * A real round trip on the transfer path: write, conditional write, list, read and delete. It
 * leaves nothing behind, unless deleting is what fails.
 */
export async function probeStore(store: BlobStore, signal: AbortSignal): Promise<NameRules> {
  const prefix = `.crossdock-probe-${randomUUID()}/`;
  const name = 'Caf\u00e9';
  const bytes = Buffer.from(prefix);
  const written = [prefix + name];
  const fault = (what: string): StoreError =>
    new StoreError('rejected', `${store.label} ${what}.`, {
      remedy: 'Use another store, or a newer version of this one.',
    });
  const exists = async (other: string): Promise<boolean> =>
    (await unless(['not-found'], store.stat(prefix + other, signal))) !== undefined;
  const listed = async (): Promise<string[]> => {
    const keys = [];
    for await (const entries of listAll(store, prefix, signal))
      keys.push(...entries.map(({ key }) => key));
    return keys;
  };

  await store.write(prefix + name, bytes, { ifAbsent: true }, signal);
  try {
    const second = await store
      .write(prefix + name, Buffer.alloc(1), { ifAbsent: true }, signal)
      .then(
        () => undefined,
        (error: unknown) => error,
      );
    if (second === undefined) throw fault('ignores conditional writes, which Crossdock needs');
    if (!isStoreError(second, 'exists')) throw second as Error;
    if (!bytes.equals((await store.read(prefix + name, {}, signal)).bytes))
      throw fault('returned other bytes than were written');
    if ((await listed()).length !== 1) throw fault('does not list what was just written');

    // Windows, and shares that follow it, refuse or alter a colon and a closing space.
    const awkward = `${prefix}a:b `;
    const accepted =
      (await unless(
        ['bad-key', 'rejected', 'not-found'],
        store.write(awkward, bytes, {}, signal).then(() => true),
      )) ?? false;
    if (accepted) written.push(awkward);
    return {
      ignoresCase: await exists('cAF\u00e9'),
      ignoresUnicodeForm: await exists(name.normalize('NFD')),
      windowsNames: !(await listed()).includes(awkward),
    };
  } finally {
    for (const key of written) await store.remove(key, signal);
  }
}
