import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { messagesOf, producerAt } from './clients.ts';

/**
 * Writes numbered records to a plain, a compacted and a transactional topic until the set's hooks stop
 * it. `owed` has, by partition, each acknowledged record that no consumer may miss, and `spare` those
 * that compaction may take first.
 */
export async function withProducers(set, topics, partitions, random) {
  const traffic = { owed: {}, spare: new Set(), side: undefined };
  let [number, running, isStopped] = [0, undefined, false];

  async function write(address, kind) {
    const topic = topics[kind];
    const producer = producerAt(address, {
      idempotent: true,
      ...(kind === 'transactional' && { transactionalId: crypto.randomUUID() }),
    });
    while (!isStopped) {
      const records = Array.from({ length: 1 + random(12) }, () => {
        const [value, isSpare] = [String(++number), kind === 'compacted' && random(10) < 6];
        if (isSpare) traffic.spare.add(value);
        return {
          value,
          key: isSpare ? 'again' : value,
          partition: random(partitions),
        };
      });
      const isKept = kind !== 'transactional' || random(10) < 7;
      const transaction = kind === 'transactional' ? await producer.beginTransaction() : undefined;
      await (transaction ?? producer).send({ messages: messagesOf(topic, records) });
      await transaction?.[isKept ? 'commit' : 'abort']();
      for (const { value, partition } of isKept ? records : [])
        if (!traffic.spare.has(value)) (traffic.owed[`${topic}/${partition}`] ??= []).push(value);
      await sleep(40);
    }
  }

  const stop = () => ((isStopped = true), running);
  async function start({ side }) {
    await stop();
    [isStopped, traffic.side] = [false, side];
    running = Promise.all(Object.keys(topics).map((kind) => write(set[side].address, kind)));
    onTestFinished(stop);
  }
  Object.assign(set.hooks.handlers, { 'stop-producers': stop, 'start-producers': start });
  await set.ok('edit', ...set.hooks.flags('stop-producers', 'start-producers'));
  await start({ side: 'source' });
  return Object.assign(traffic, { stop });
}
