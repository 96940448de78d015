// Fetches the Kafka of the topics' tests and benchmark.
import { spawnSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { copyJars } from './maven.mjs';
import { condaTools, digestOf, isCurrent, root, say } from './setup.mjs';

const PROJECT = 'e2e/topics/kafka';

/** Where something cannot be fetched, the tests find no Kafka, and say so. */
export function ensureKafka() {
  const version = /version "(\d+)/.exec(spawnSync('java', ['-version']).stderr?.toString() ?? '');
  if (!(Number(version?.[1]) >= 17)) condaTools('java-17', ['openjdk=17']);
  const folder = path.join(root, '.tools', 'kafka');
  const stamp = path.join(folder, '.fetched');
  const wanted = digestOf([PROJECT]);
  if (isCurrent(stamp, wanted)) return;
  say('fetching Kafka from Maven Central into .tools/kafka');
  rmSync(folder, { recursive: true, force: true });
  if (copyJars(PROJECT, folder)) writeFileSync(stamp, wanted);
}
