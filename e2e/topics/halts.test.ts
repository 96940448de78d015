import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { codesOf, findingOf, until } from '../support/crossdock.ts';
import { clusterAt } from '../support/topics/clients.ts';
import { numbered, topicSet, valuesOf, withKafka } from '../support/topics/topic-set.ts';

/** The run halts and alerts once, and so does the next, without being told again. */
async function halts(set, code, words) {
  for (let run = 0; run < 2; run++) {
    const report = await set.topics('run', '--once');
    expect(report.exit).toBe(1);
    expect(findingOf(report, code).message).toContain(words);
  }
  expect(set.hooks.alerts()).toEqual([code]);
  expect(await set.status()).toMatchObject({ exit: 3, state: 'halted', next: { request: null } });
}

withKafka(() => {
  test('retention that overtakes the copy halts it, and the gap is on record once accepted', async () => {
    const set = await topicSet();
    await set.source.write(set.topic, numbered(3));
    await set.sync();
    await set.source.write(set.topic, numbered(6, 'n'));
    await set.source.deleteUpTo(set.topic, 7);
    // A consent that comes before the halt counts for nothing.
    expect((await set.topics('run', '--once', '--accept')).exit).toBe(1);
    await halts(set, 'records-lost', 'offsets 3 to 6');
    await set.sync('--accept');
    expect(await set.target.values(set.topic)).toEqual(['r0', 'r1', 'r2', 'n4', 'n5']);
    const verified = await set.ok('verify');
    expect(verified.topics.verification.records).toMatchObject({ verified: 2, expired: 3 });
    expect(findingOf(verified, 'gap-accepted').message).toContain('Offsets 3 to 6');
  });

  test('a stray producer on the target halts its topic alone, also one that copies the header', async () => {
    const set = await topicSet();
    const { source, target, topic } = set;
    const other = `${set.name}.other`;
    await source.create(other);
    await source.write(topic, numbered(3));
    const worker = await set.follow();
    await until(async () => (await target.values(topic)).length === 3);
    await target.write(topic, [
      { value: 'stray', headers: new Map([[Buffer.from('crossdock.offset'), Buffer.from('0')]]) },
    ]);
    await source.write(topic, numbered(2, 'n'));
    await until(() => set.hooks.alerts().length > 0);
    await source.write(other, ['goes on']);
    await until(async () => (await target.values(other)).length > 0);
    await until(() => worker.output.stderr.includes('[stray-records]'));
    await worker.stop();
    expect((await set.topics('run', '--once')).exit).toBe(3);
    const found = await set.topics('verify');
    expect(found.items).toContainEqual(
      expect.objectContaining({ bucket: 'extra', path: `${topic}/0`, offset: 3, records: 1 }),
    );

    await set.sync('--accept');
    expect(await target.values(topic)).toEqual(['r0', 'r1', 'r2', 'stray', 'n0', 'n1']);
    expect(set.hooks.alerts()).toEqual(['stray-records']);
    expect(codesOf(await set.ok('verify'))).toEqual(['gap-accepted']);
  });

  test('more partitions halt it until they are accepted, and a new topic waits for the next run', async () => {
    const set = await topicSet();
    await set.source.write(set.topic, numbered(2));
    await set.sync();
    await set.source.admin.createPartitions({ topics: [{ name: set.topic, count: 3 }] });
    await halts(set, 'topic-changed', 'has grown to 3 partitions');
    await set.source.create(`${set.name}.new`);
    expect(codesOf(await set.status())).toContain('topic-added');
    await clusterAt(set.source.address).write(set.topic, [{ value: 'third', partition: 2 }]);
    await set.source.write(`${set.name}.new`, ['new']);
    await set.sync('--accept');
    await set.same();
    await set.same(`${set.name}.new`);
  });

  test('a held setting that is changed is not set again unasked', async () => {
    const set = await topicSet();
    await set.sync();
    await set.target.set(set.topic, 'retention.ms', '1000');
    await halts(set, 'topic-changed', 'retention.ms');
    expect((await set.target.settings(set.topic))['retention.ms']).toBe('1000');
    await set.sync('--accept');
    expect((await set.target.settings(set.topic))['retention.ms']).toBe('-1');
  });

  test.for(['source', 'target'])(
    'a topic that is made again on the %s halts for good',
    async (side) => {
      const set = await topicSet();
      await set.source.write(set.topic, numbered(2));
      await set.sync();
      await set[side].remove(set.topic);
      await set[side].create(set.topic);
      await halts(set, 'topic-changed', 'deleted and made again');
      expect((await set.topics('run', '--once', '--accept')).exit).toBe(1);
      await set.ok('abandon', '--yes');
    },
  );

  test('a record that the target refuses is never skipped', async () => {
    const set = await topicSet();
    await set.source.write(set.topic, ['first']);
    await set.source.write(set.topic, [{ value: randomBytes(900_000) }]);
    await set.source.write(set.topic, ['last']);
    await set.source.set(set.topic, 'max.message.bytes', '100000');
    expect(findingOf(await set.ok('check'), 'record-refused').message).toContain('900 kB');
    await halts(set, 'record-refused', 'at offset 1');
    await set.target.set(set.topic, 'max.message.bytes', '1000000');
    await set.sync('--accept');
    await set.same();
  });

  test('a verification finds records that have gone from the target, and the cutover waits for it', async () => {
    const set = await topicSet({ partitions: 2 });
    await set.source.write(
      set.topic,
      numbered(20, 'r', (at) => ({ partition: at % 2 })),
    );
    await set.sync();
    await set.ok('verify');
    await set.target.deleteUpTo(set.topic, 4, 1);
    expect(codesOf(await set.topics('cutover', '--producers-stopped'))).toContain('records-differ');
    const report = await set.topics('verify');
    expect(report).toMatchObject({
      exit: 3,
      topics: { verification: { records: { verified: 16, missing: 4 } } },
    });
    expect(report.items.filter(({ bucket }) => bucket !== 'verified')).toMatchObject([
      { bucket: 'missing', partition: 1, offset: 0, records: 4 },
    ]);
    expect((await set.status()).topics[0].producers).toBe('source');
  });

  test('a rollback gets past a target that has gained partitions, and past topics that were deleted', async () => {
    const set = await topicSet();
    const { source, target, topic, group, name } = set;
    const doomed = { source: `${name}.a`, target: `${name}.b` };
    for (const each of Object.values(doomed)) await source.create(each);
    await source.write(topic, numbered(2));
    await source.place(group, topic, [1]);
    for (const each of Object.values(doomed)) await source.commit(group, each, [0]);
    await set.sync();
    await set.ok('move', '--all');
    await set.ok('edit', ...set.hooks.flags('stop-producers', 'start-producers'));
    await set.ok('cutover');
    for (const [side, each] of Object.entries(doomed)) await set[side].remove(each);
    await target.admin.createPartitions({ topics: [{ name: topic, count: 2 }] });
    await clusterAt(target.address).write(topic, [{ value: 'new', partition: 1 }]);

    expect((await set.ok('rollback', '--yes')).preview.losses).toHaveLength(2);
    expect(set.hooks.calls.at(-1)).toMatchObject({
      event: 'start-producers',
      side: 'source',
      topics: [doomed.target, topic],
    });
    expect((await source.drain(group, topic)).sort()).toEqual(['new', 'r1']);
    await set.ok('abandon', '--yes');
  });

  test('a producer that is late for the cutover is found, and a rollback has the group read its records', async () => {
    const set = await topicSet();
    const { source, target, topic, group } = set;
    await source.write(topic, numbered(3));
    await source.place(group, topic, [1]);
    await set.follow();
    await set.ok('move', '--all');
    await set.ok('cutover', '--producers-stopped');
    await target.write(topic, numbered(2, 'new'));
    expect(await target.drain(group, topic)).toEqual(['r1', 'r2', 'new0', 'new1']);
    await source.write(topic, ['late']);
    await until(() => set.hooks.alerts().includes('late-records'));

    expect((await set.ok('rollback', '--dry-run')).preview).toMatchObject({
      groups: [{ mightReadTwice: 2 }],
      producers: [{ copiedBack: 2 }],
    });
    await set.ok('rollback', '--yes', '--producers-stopped');
    expect(codesOf(await set.topics('move', '--all'))).toContain('records-unread');
    expect(await source.drain(group, topic)).toEqual(['late', ...valuesOf(numbered(2, 'new'))]);
    await set.ok('move', '--all');
    expect(await target.drain(group, topic)).toEqual([]);
  });
});
