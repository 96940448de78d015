// Compares calibrated estimates with the real runs that follow them. docs/estimates.md gives the method.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import path from 'node:path';
import { CreateBucketCommand } from '@aws-sdk/client-s3';
import { MIB, randomBytes } from '../support/content.ts';
import { s3Client } from '../support/sdk-clients.ts';
import { startMinio } from '../support/servers.ts';
import { crossdock } from '../support/standalone.ts';
import { slowLink } from './slow-link.ts';

const TOLERANCE = 0.25;
const KIB = 1024;

const WORKLOADS = [
  {
    title: '20,000 files of 1 to 16 KiB',
    count: 20_000,
    sizeOf: (index) => KIB + ((index * 7919) % (15 * KIB)),
  },
  { title: '12 files of 128 MiB', count: 12, sizeOf: () => 128 * MIB },
  {
    title: '3,000 mixed files, 100 Mbit/s, 40 ms',
    count: 3000,
    sizeOf: (index) => (index % 300 === 0 ? 20 * MIB : KIB + ((index * 7919) % (96 * KIB))),
    link: { roundTripMilliseconds: 40, bytesASecond: 12.5e6 },
  },
];

async function measure({ count, sizeOf, link }, folder) {
  const at = (name) => path.join(folder, name);
  const run = (...args) => crossdock(at('state'), ...args);
  for (let index = 0; index < count; index++) {
    mkdirSync(at(`source/${index % 100}`), { recursive: true });
    writeFileSync(at(`source/${index % 100}/${index}`), randomBytes(index, sizeOf(index)), {
      flush: true,
    });
  }
  const minio = await startMinio();
  const s3 = s3Client(minio.port);
  try {
    await s3.send(new CreateBucketCommand({ Bucket: 'staging' }));
    const port = link ? await slowLink(minio.port, link) : minio.port;
    const target = ['--target', at('target')];
    await run(
      'set',
      'create',
      'site',
      '--source',
      at('source'),
      '--staging',
      `s3://staging?endpoint=http://127.0.0.1:${port}`,
    );
    await run('check', 'site', ...target);
    const bandwidth = link ? ['--bandwidth', `${link.bytesASecond}B/s`] : [];
    const { phases } = await run(
      'estimate',
      '--set',
      'site',
      '--probe',
      '--deep',
      ...target,
      ...bandwidth,
    );
    const reports = [
      await run('extract', 'site'),
      await run('ingest', 'site', ...target),
      await run('verify', 'site', '--deep', ...target),
    ];
    return reports.map(({ startedAt, finishedAt }, index) => ({
      estimated: phases[index].expected,
      real: (Date.parse(finishedAt) - Date.parse(startedAt)) / 1000,
    }));
  } finally {
    s3.destroy();
    await minio.stop();
  }
}

console.log(
  `Seconds, estimated / real. ${cpus().length} × ${cpus()[0].model}, Node ${process.version}.\n`,
);
console.log(
  `| Workload | Extraction | Ingestion | Deep verification | Total | Error |\n|${' --- |'.repeat(6)}`,
);
for (const workload of WORKLOADS) {
  const folder = mkdtempSync(path.join(tmpdir(), 'crossdock-bench-'));
  try {
    const phases = await measure(workload, folder);
    const sum = (field) => phases.reduce((total, phase) => total + phase[field], 0);
    const total = { estimated: sum('estimated'), real: sum('real') };
    const error = total.estimated / total.real - 1;
    const met = Math.abs(error) <= TOLERANCE;
    const cells = [...phases, total].map(
      ({ estimated, real }) => `${estimated.toFixed(0)} / ${real.toFixed(0)}`,
    );
    console.log(
      `| ${workload.title} | ${cells.join(' | ')} | ${(error * 100).toFixed(0)}%${met ? '' : ', MISSED'} |`,
    );
    if (!met) process.exitCode = 1;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
