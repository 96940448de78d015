// How each tool is told to do a job. One that cannot do it returns nothing.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { environmentOf } from '../../support/standalone.ts';
import { CLI } from '../measure.ts';
import { certificate } from './rig.ts';

const words = (text) => text.split(' ');

export const locationOf = (place) =>
  place.path ?? place.url ?? `s3://${place.bucket}?endpoint=${place.endpoint}`;

const remoteOf = (place) =>
  place.path ??
  (place.url
    ? `:azureblob,sas_url='${place.url}':${place.container}`
    : `:s3,provider=Minio,env_auth,endpoint='${place.endpoint}':${place.bucket}`);

/** The runs that do a job, as the command line and as the app's API take them. */
export function runsFor({ from, to, staging }) {
  if (!staging) {
    const request = { kind: 'precopy', from: locationOf(from), to: locationOf(to), layout: 'flat' };
    return [{ args: ['precopy', request.from, request.to], request }];
  }
  const target = to && locationOf(to);
  return [
    { args: ['extract', 'site'], request: { kind: 'extract', name: 'site' } },
    ...(to
      ? [
          {
            args: ['ingest', 'site', '--target', target],
            request: { kind: 'ingest', name: 'site', target, maxDeletions: 0 },
          },
        ]
      : []),
  ];
}

/** A peer has no staging, and copies the files there and back one by one. */
const legsOf = ({ from, to, staging }) => [
  [from, staging ?? to],
  ...(staging && to ? [[staging, to]] : []),
];

const RCLONE_TUNING = words(
  '--buffer-size 0 --fast-list --size-only --use-server-modtime --ignore-checksum --s3-no-check-bucket --s3-no-head --s3-no-head-object --s3-disable-checksum --s3-use-unsigned-payload=true --azureblob-no-check-container --azureblob-no-head-object --azureblob-disable-checksum',
);

export const TOOLS = {
  Crossdock: (job) => runsFor(job).map(({ args }) => [process.execPath, CLI, ...args]),
  rclone: (job) => legsOf(job).map((leg) => ['rclone', 'copy', '--quiet', ...leg.map(remoteOf)]),
  'rclone, tuned': (job) =>
    legsOf(job).map(([from, to]) => [
      ...words(`env GOGC=400 rclone copy --quiet --transfers ${job.width} --checkers ${job.width}`),
      ...RCLONE_TUNING,
      // With no HEAD, rclone takes a copy made server-side or in parts for empty, and would fail it by its size.
      ...(job.isTopUp ? [] : ['--ignore-size']),
      ...[from, to].map(remoteOf),
    ]),
  's5cmd, tuned'({ from, to, staging, width, isTopUp }) {
    if (staging || to.kind !== 's3') return undefined;
    const source = from.path ? `${from.path}/*` : `s3://${from.bucket}/*`;
    const start = words(
      `env GOGC=400 s5cmd --log error --numworkers ${width} --endpoint-url ${to.endpoint}`,
    );
    return [
      [...start, ...(isTopUp ? ['sync', '--size-only'] : ['cp']), source, `s3://${to.bucket}/`],
    ];
  },
  // It reads S3 only at Amazon's own addresses.
  'AzCopy, tuned'({ from, to, width }) {
    if (to?.kind !== 'azure' || !from.path) return undefined;
    const flags =
      '--from-to LocalBlob --skip-version-check --check-length=false --log-level NONE --no-guess-mime-type';
    return [
      [
        'env',
        `AZCOPY_CONCURRENCY_VALUE=${width}`,
        'azcopy',
        'copy',
        `${from.path}/*`,
        to.url,
        ...words(flags),
      ],
    ];
  },
};

export const environmentIn = (home) => ({
  ...environmentOf(home),
  AWS_REGION: 'us-east-1',
  NODE_EXTRA_CA_CERTS: certificate.certFile,
  SSL_CERT_FILE: certificate.certFile,
});

/** Runs the commands in turn, under GNU time. */
export async function timed(commands, home) {
  const total = { seconds: 0, cpu: 0, mebibytes: 0 };
  const usage = path.join(home, 'usage');
  for (const command of commands) {
    const started = performance.now();
    await promisify(execFile)('time', ['-f', '%U %S %M', '-o', usage, ...command], {
      env: environmentIn(home),
      maxBuffer: Infinity,
    });
    total.seconds += (performance.now() - started) / 1000;
    const [user, system, kibibytes] = words(readFileSync(usage, 'utf8')).map(Number);
    total.cpu += user + system;
    total.mebibytes = Math.max(total.mebibytes, kibibytes / 1024);
  }
  return total;
}
