import { finding, invalidInput, Problem, type Finding } from '../../../../shared/findings.ts';
import { SPACE_KEY } from '../../../../shared/spaces.ts';
import { zipped } from '../../sources/confluence/archive/archive.ts';
import { ExportFiles } from '../../sources/confluence/archive/export-files.ts';
import type { ContentNode } from '../../staging/node.ts';
import type { SpaceRecords, ZipRecord } from '../../staging/space-records.ts';
import { withScratch } from '../../state/database.ts';
import type { PathTable } from '../../state/path-table.ts';
import { listAll, type BlobStore, type ObjectRef } from '../../stores/blob-store.ts';
import { isItemError, unless } from '../../stores/store-error.ts';
import { NewKeys } from '../../targets/confluence/new-keys.ts';
import { keyOfSpace, SpaceExport } from '../../targets/confluence/space-export.ts';
import { newMemory } from '../../transfer/memory.ts';
import { digestOf } from '../../transfer/streamed-parts.ts';
import { MIB } from '../../units.ts';

/** Where the admin lists the spaces of the live site, which Crossdock never contacts. */
const KEY_LIST = 'space-keys.txt';

/** A set's spaces under the keys that they get. With no `typed` ones, those of the last ingestion hold. */
export async function exportsOf(
  staged: PathTable<ContentNode>,
  {
    typed,
    beside = [],
    records,
  }: { typed: string[] | undefined; beside?: string[]; records: SpaceRecords | undefined },
  signal: AbortSignal,
): Promise<{ spaces: SpaceExport[]; keys: NewKeys }> {
  const nodes: ContentNode[] = [];
  await staged.forEach(
    (node) => {
      if (node.type === 'space') nodes.push(node);
    },
    signal,
    `path NOT GLOB '/*/*'`,
  );
  const known = [...new Set([...nodes.map(keyOfSpace), ...beside])];
  const keys = typed
    ? NewKeys.parse(typed, known)
    : new NewKeys((await records?.newKeys(signal)) ?? []);
  return { spaces: nodes.map((node) => new SpaceExport(node, staged, keys)), keys };
}

export type Standing =
  | { is: 'absent' }
  /** As this set wrote it. The digest is unknown if that run did not get to record it. */
  | { is: 'own'; digest: string | undefined }
  | { is: 'edited' | 'foreign'; objection: Finding };

/** The space exports that a target has, and the keys that are taken there. */
export class TargetSpaces {
  readonly recorded: Map<string, ZipRecord>;
  readonly #store: BlobStore;
  /** By key in upper case, what has it. */
  readonly #taken: Map<string, string>;
  readonly #claimed = new Map<string, string>();

  private constructor(
    store: BlobStore,
    recorded: Map<string, ZipRecord>,
    taken: Map<string, string>,
  ) {
    this.#store = store;
    this.recorded = recorded;
    this.#taken = taken;
  }

  static async survey(
    store: BlobStore,
    records: SpaceRecords[],
    signal: AbortSignal,
  ): Promise<TargetSpaces> {
    const list = await unless(['not-found'], store.stat(KEY_LIST, signal));
    const refuse = (cause: string): Problem =>
      invalidInput(
        `${KEY_LIST} in ${store.label} ${cause}.`,
        'Save it as UTF-8, with one space key on each line.',
      );
    if (list && list.size > 10 * MIB) throw refuse('is over 10 MB');
    const text = list
      ? new TextDecoder().decode((await store.read(KEY_LIST, {}, signal)).bytes)
      : '';
    const keys = text.split(/[\s,;"]+/).filter(Boolean);
    const stray = keys.find((key) => !SPACE_KEY.test(key));
    if (stray !== undefined) throw refuse(`has "${stray.slice(0, 40)}", which is no space key`);
    const taken = new Map(keys.map((key) => [key.toUpperCase(), `${KEY_LIST} lists it`]));
    const recorded = new Map<string, ZipRecord>();
    for (const each of records)
      for (const [name, zip] of await each.zips(signal)) recorded.set(name, zip);
    const spaces = new TargetSpaces(store, recorded, taken);
    await spaces.#readOtherZips(signal);
    return spaces;
  }

  /** Opens the zips at the top of the target whose names do not tell their keys. */
  async #readOtherZips(signal: AbortSignal): Promise<void> {
    const { label } = this.#store;
    for await (const entries of listAll(this.#store, '', signal)) {
      for (const entry of entries) {
        if (entry.type !== 'object' || !/^(?!space-[^ ()]*$)[^/]*\.zip$/i.test(entry.key)) continue;
        const key = await withScratch(async (scratch) => {
          const files = new ExportFiles(scratch);
          await files.load(zipped(this.#store, entry, label, signal), signal);
          return files.descriptor?.spaceKey;
        }).catch((error: unknown) => {
          if (!(error instanceof Problem) && !isItemError(error)) throw error;
        });
        if (key) this.#taken.set(key.toUpperCase(), `${entry.key} holds it`);
      }
    }
  }

  /** Why a space cannot have its key here, whatever the flags. Ask once for each. */
  claim({ path, key, name }: SpaceExport): Finding | undefined {
    const rival = this.#claimed.get(name);
    this.#claimed.set(name, rival ?? path);
    const reason = rival === undefined ? this.#taken.get(key.toUpperCase()) : `${rival} gets it`;
    return reason === undefined
      ? undefined
      : finding('space-key-taken', `The key ${key} is taken in ${this.#store.label}: ${reason}.`, {
          path,
        });
  }

  async standingOf(
    { path, name }: { path: string; name: string },
    signal: AbortSignal,
  ): Promise<Standing> {
    const { label } = this.#store;
    const found = await unless(['not-found'], this.#store.stat(name, signal));
    if (!found) return { is: 'absent' };
    const record = this.recorded.get(name);
    if (!record) {
      const message = `${label} has ${name} already, and this set did not write it.`;
      const remedy =
        'Give the space a new key with --space-key OLD=NEW, or replace that zip with --overwrite.';
      return { is: 'foreign', objection: finding('space-key-taken', message, { path, remedy }) };
    }
    if (!record.written || (await this.#isAsWritten(found, record.written, signal)))
      return { is: 'own', digest: record.written?.digest };
    const remedy = 'Move it away, or replace it with --overwrite.';
    const message = `${name} has been changed in ${label} since it was written.`;
    return { is: 'edited', objection: finding('target-changed', message, { path, remedy }) };
  }

  /** Another machine sees other versions of the same files. */
  async #isAsWritten(
    object: ObjectRef,
    { size, stamp, sha256 }: NonNullable<ZipRecord['written']>,
    signal: AbortSignal,
  ): Promise<boolean> {
    if (object.size !== size) return false;
    if (object.version === stamp) return true;
    const means = { memory: newMemory(), advance: () => undefined };
    return (await digestOf({ store: this.#store, object }, 'sha256', means, signal)) === sha256;
  }
}
