// Each sets a scene up, and gives the command to disturb and the judges of its outcome:
// `expectSound` holds at every moment, and `expectDone` once a run has said "complete".
import { rmSync } from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { stagedBlobs, stagedFiles } from '../../support/container-judge.ts';
import { hashesOf, sha256, writeTree } from '../../support/content.ts';
import { machine, machineWithSet } from '../../support/crossdock.ts';
import { tempFolder } from '../../support/temp.ts';
import { edited, fill, rcloneHashes, someFiles, visibleIn } from './scene.ts';

const expectSelfNamed = (hashes) => expect(Object.values(hashes)).toEqual(Object.keys(hashes));

async function replaceFiles(source, before, after) {
  for (const name of Object.keys(before)) if (!after[name]) await source.remove(name);
  await fill(
    source,
    Object.fromEntries(Object.entries(after).filter(([name, bytes]) => bytes !== before[name])),
  );
}

/** A source that no fault reaches. */
function plainFolder() {
  const location = tempFolder();
  return {
    location,
    address: location,
    put: (name, bytes) => writeTree(location, { [name]: bytes }),
    putAll: (all) => all.forEach(({ name, bytes }) => writeTree(location, { [name]: bytes })),
    remove: (name) => rmSync(path.join(location, name)),
  };
}

async function withSet(scene, source) {
  const [files, staging] = [someFiles(scene.dice), await scene.store()];
  await fill(source, files);
  const admin = await machineWithSet(source.address, staging.address);
  return {
    ...{ admin, source, staging, files },
    /** Gives a machine with no state the set. */
    async attach(other) {
      const { exit } = await other.json(
        'set',
        'attach',
        'site',
        '--staging',
        staging.address,
        '--source',
        source.address,
      );
      // A set is in its container only from its first extraction on.
      if (exit !== 0)
        await other.ok(
          'set',
          'create',
          'site',
          '--source',
          source.address,
          '--staging',
          staging.address,
        );
    },
    async topUp(before) {
      const after = edited(before, scene.dice);
      await replaceFiles(source, before, after);
      return after;
    },
  };
}

/** A set that has been ingested, and then extracted again with other files. */
async function awaitingTopUp(scene) {
  const set = await withSet(scene, plainFolder());
  const { admin, staging, files } = set;
  const target = await scene.store(scene.dice.chance(0.6) ? scene.kind : 'folder');
  const command = ['ingest', 'site', '--target', target.address];
  await admin.ok('extract', 'site');
  await admin.ok(...command);
  const later = await set.topUp(files);
  await admin.ok('extract', 'site');
  const [first, second] = [hashesOf(files), hashesOf(later)];
  return {
    ...set,
    ...{ command, first, second, target },
    async expectSound() {
      expectSelfNamed(await stagedBlobs(staging));
      for (const [name, hash] of Object.entries(await visibleIn(target)))
        expect([first[name], second[name]], name).toContain(hash);
    },
  };
}

export const OPERATIONS = {
  async precopy(scene) {
    const { dice, kind } = scene;
    const [fromKind, toKind] = dice.pick([
      ['folder', kind],
      ['folder', kind],
      [kind, 'folder'],
      [kind, kind],
    ]);
    const source = fromKind === 'folder' ? plainFolder() : await scene.store();
    const target = await scene.store(toKind);
    const files = Object.fromEntries(
      Object.values(someFiles(dice)).map((bytes) => [sha256(bytes), bytes]),
    );
    await fill(source, files);
    return {
      ...{ admin: machine(), source, files },
      args: ['precopy', source.address, target.address],
      attach: () => undefined,
      // A data store's blob is only ever written again with the same bytes.
      change: (name) => source.put(name, files[name]),
      expectSound: async () => expectSelfNamed(await visibleIn(target)),
      expectDone: async () => expect(await visibleIn(target)).toEqual(hashesOf(files)),
      expectIdentical: async () =>
        expect(await rcloneHashes(target)).toEqual(await rcloneHashes(source)),
    };
  },

  async extraction(scene) {
    const { dice, kind } = scene;
    const set = await withSet(
      scene,
      kind !== 'folder' && dice.chance(0.4) ? await scene.store() : plainFolder(),
    );
    const { admin, source, staging } = set;
    if (dice.chance(0.4)) {
      await admin.ok('extract', 'site');
      set.files = await set.topUp(set.files);
    }
    const { files } = set;
    const states = Object.fromEntries(
      Object.entries(files).map(([name, bytes]) => [name, [sha256(bytes)]]),
    );
    return {
      ...set,
      args: ['extract', 'site'],
      async change(name, rewrite) {
        for (const bytes of await rewrite(files[name]))
          states[name].push(sha256((files[name] = bytes)));
      },
      expectSound: async () => expectSelfNamed(await stagedBlobs(staging)),
      async expectDone() {
        const staged = await stagedFiles(staging);
        expect(Object.keys(staged).sort()).toEqual(Object.keys(files).sort());
        for (const [name, hash] of Object.entries(staged))
          expect(states[name], name).toContain(hash);
      },
      expectIdentical: async () =>
        expect(await stagedFiles(staging)).toEqual(await rcloneHashes(source)),
    };
  },

  async ingestion(scene) {
    const set = await awaitingTopUp(scene);
    const { admin, source, target, command, first, second } = set;
    return {
      ...set,
      args: [...command, '--delete', '--yes'],
      expectDone: async () => expect(await visibleIn(target)).toEqual(second),
      async expectIdentical() {
        expect(await rcloneHashes(target)).toEqual(await rcloneHashes(source));
        // What it replaced must not have been lost either.
        await admin.ok(...command, '--undo', '--yes');
        expect(await rcloneHashes(target)).toEqual(first);
      },
    };
  },

  async undo(scene) {
    const set = await awaitingTopUp(scene);
    const { admin, target, command, first } = set;
    await admin.ok(...command, '--delete', '--yes');
    return {
      ...set,
      args: [...command, '--undo', '--yes'],
      mayBeRefusedOnceDone: true,
      expectDone: async () => expect(await visibleIn(target)).toEqual(first),
      expectIdentical: async () => expect(await rcloneHashes(target)).toEqual(first),
    };
  },

  async pruning(scene) {
    const set = await withSet(scene, plainFolder());
    const { admin, source, staging } = set;
    await admin.ok('extract', 'site');
    const wanted = hashesOf(await set.topUp(set.files));
    await admin.ok('extract', 'site');
    return {
      ...set,
      args: ['prune', 'site', '--yes'],
      expectSound: async () => expect(await stagedFiles(staging)).toEqual(wanted),
      expectDone: async () =>
        expect(new Set(Object.keys(await stagedBlobs(staging)))).toEqual(
          new Set(Object.values(wanted)),
        ),
      expectIdentical: async () =>
        expect(await stagedFiles(staging)).toEqual(await rcloneHashes(source)),
    };
  },
};
