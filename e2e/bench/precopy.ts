// Times Crossdock at its defaults beside tuned peers. docs/performance.md gives the method.
import { spawn } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import {
  CreateBucketCommand,
  DeleteBucketCommand,
  paginateListObjectsV2,
} from '@aws-sdk/client-s3';
import { blob } from '../support/content.ts';
import { s3Client } from '../support/sdk-clients.ts';
import { fastFolder, findProgram, MINIO, ROOT, startMinio } from '../support/servers.ts';

const { values } = parseArgs({
  options: {
    blobs: { type: 'string', default: '10000' },
    rounds: { type: 'string', default: '5' },
  },
});
const [count, rounds] = [Number(values.blobs), Number(values.rounds)];

const missing = ['minio', 'rclone', 's5cmd'].filter((name) => !findProgram(name));
if (missing.length > 0)
  throw new Error(`The benchmark needs these on the PATH: ${missing.join(', ')}.`);

const folder = fastFolder();
const data = path.join(folder, 'data');
const minio = await startMinio();
const endpoint = `http://127.0.0.1:${minio.port}`;
const s3 = s3Client(minio.port);

const env = {
  PATH: process.env.PATH,
  HOME: folder,
  CROSSDOCK_HOME: path.join(folder, 'state'),
  GOGC: '400',
  AWS_ACCESS_KEY_ID: MINIO.accessKeyId,
  AWS_SECRET_ACCESS_KEY: MINIO.secretAccessKey,
  AWS_REGION: 'us-east-1',
  AWS_EC2_METADATA_DISABLED: 'true',
  RCLONE_CONFIG_MINIO_TYPE: 's3',
  RCLONE_CONFIG_MINIO_PROVIDER: 'Minio',
  RCLONE_CONFIG_MINIO_ENV_AUTH: 'true',
  RCLONE_CONFIG_MINIO_ENDPOINT: endpoint,
};

const RCLONE_TUNING =
  '--transfers 32 --checkers 32 --buffer-size 0 --fast-list --size-only --use-server-modtime --ignore-checksum --s3-no-check-bucket --s3-no-head --s3-no-head-object --s3-disable-checksum --s3-use-unsigned-payload=true';

/** Each gives the command that copies a bucket, or else the folder, into the bucket `to`. */
const tools = {
  Crossdock: (from, to) => [
    process.execPath,
    path.join(ROOT, 'dist/node/crossdock.cjs'),
    'precopy',
    from ? `s3://${from}?endpoint=${endpoint}` : data,
    `s3://${to}?endpoint=${endpoint}`,
  ],
  'rclone, tuned': (from, to) => [
    'rclone',
    'copy',
    from ? `minio:${from}` : data,
    `minio:${to}`,
    '--quiet',
    ...RCLONE_TUNING.split(' '),
    // With no HEAD, rclone takes each server-side copy for empty, and would fail it by its size.
    ...(from ? ['--ignore-size'] : []),
  ],
  's5cmd, tuned': (from, to) => [
    's5cmd',
    '--endpoint-url',
    endpoint,
    '--log',
    'error',
    '--numworkers',
    '32',
    'cp',
    from ? `s3://${from}/*` : `${data}/*`,
    `s3://${to}/`,
  ],
};

const cases = [
  { title: 'Folder to MinIO', from: undefined, target: 1.0 },
  { title: 'MinIO to MinIO', from: 'source', target: 1.15 },
];

async function seconds([command, ...args]) {
  const started = performance.now();
  const child = spawn(command, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (chunk) => (output += chunk));
  const [status] = await once(child, 'close');
  if (status !== 0) throw new Error(`${command} failed:\n${output.slice(-2000)}`);
  return (performance.now() - started) / 1000;
}

/** On this server an ETag is the MD5 of the stored bytes, so the listing proves the content. */
async function requireExactCopy(bucket, md5s) {
  let matching = 0;
  for await (const page of paginateListObjectsV2({ client: s3 }, { Bucket: bucket })) {
    for (const { Key, ETag } of page.Contents ?? []) {
      if (ETag !== `"${md5s.get(Key)}"`) throw new Error(`${Key} is wrong in ${bucket}.`);
      matching++;
    }
  }
  if (matching !== md5s.size) throw new Error(`${bucket} has ${matching} of ${md5s.size} blobs.`);
}

async function dropBucket(bucket) {
  const command = new DeleteBucketCommand({ Bucket: bucket });
  const force = (next) => (args) => {
    args.request.headers['x-minio-force-delete'] = 'true';
    return next(args);
  };
  command.middlewareStack.add(force, { step: 'build' });
  await s3.send(command);
}

const median = (times) => {
  const sorted = times.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
};

try {
  const md5s = new Map();
  mkdirSync(data);
  for (let index = 0; index < count; index++) {
    const { name, bytes } = blob(index, 16 * 1024 + ((index * 7919) % (48 * 1024)));
    writeFileSync(path.join(data, name), bytes);
    md5s.set(name, hash('md5', bytes));
  }
  await s3.send(new CreateBucketCommand({ Bucket: 'source' }));
  await seconds(tools['s5cmd, tuned'](undefined, 'source'));

  const names = Object.keys(tools);
  const lines = [];
  for (const [number, { title, from, target }] of cases.entries()) {
    const times = Object.fromEntries(names.map((name) => [name, []]));
    for (let round = 0; round < rounds; round++) {
      // The order rotates, so no tool always meets the same state of the server.
      for (const place of names.keys()) {
        const name = names[(place + round) % names.length];
        const bucket = `target-${number}-${round}-${place}`;
        await s3.send(new CreateBucketCommand({ Bucket: bucket }));
        times[name].push(await seconds(tools[name](from, bucket)));
        console.error(`${title}, round ${round + 1}: ${name} ${times[name].at(-1).toFixed(2)} s`);
        await requireExactCopy(bucket, md5s);
        await dropBucket(bucket);
      }
    }
    const ratio = median(times.Crossdock) / median(times['rclone, tuned']);
    const cells = Object.values(times).map(
      (each) =>
        `${median(each).toFixed(1)} (${Math.min(...each).toFixed(1)} to ${Math.max(...each).toFixed(1)})`,
    );
    lines.push(
      `| ${title} | ${cells.join(' | ')} | ${ratio.toFixed(2)} | ${target.toFixed(2)}, ${ratio <= target ? 'met' : 'MISSED'} |`,
    );
    if (ratio > target) process.exitCode = 1;
  }
  console.log(
    `\n${count} blobs of 16 to 64 KiB. Seconds: median (range) of ${rounds} rounds. ${cpus().length} × ${cpus()[0].model}, Node ${process.version}.\n`,
  );
  console.log(
    [
      `| Case | ${names.join(' | ')} | Ratio to rclone | Target |`,
      `|${' --- |'.repeat(names.length + 3)}`,
      ...lines,
    ].join('\n'),
  );
} finally {
  s3.destroy();
  await minio.stop();
  rmSync(folder, { recursive: true, force: true });
}
