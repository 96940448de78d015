// Times Crossdock at its defaults beside other tools. docs/performance.md gives the method.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { cpus } from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { findProgram } from '../support/servers.ts';
import { crossdock } from '../support/standalone.ts';
import { repliesDuring } from './peers/app.ts';
import { CASES } from './peers/cases.ts';
import * as rig from './peers/rig.ts';
import { locationOf, timed, TOOLS } from './peers/tools.ts';
import { slowLink } from './slow-link.ts';

const SLOWEST_REPLY = 100;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '3' },
    tool: { type: 'string', multiple: true },
    'no-app': { type: 'boolean' },
  },
});
const unknown = positionals.find((name) => !CASES.some((each) => each.name === name));
if (unknown)
  throw new Error(
    `There is no case "${unknown}". They are ${CASES.map(({ name }) => name).join(', ')}.`,
  );
const named = CASES.filter(({ name }) => positionals.length === 0 || positionals.includes(name));
const chosen = CASES.filter((each) => named.some((one) => one === each || one.needs === each.name));
const missing = ['minio', 'rclone', 's5cmd', 'azcopy', 'time'].filter((name) => !findProgram(name));
if (missing.length > 0)
  throw new Error(`The benchmark needs these on the PATH: ${missing.join(', ')}.`);
const azcopy = spawnSync('azcopy', ['--help'], { encoding: 'utf8' });
if (azcopy.status !== 0)
  throw new Error(`AzCopy does not start. On Debian it needs libsecret-1-0.\n${azcopy.stderr}`);

const median = (figures) => {
  const sorted = figures.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
};

const dataStores = new Map();
function dataFor(data, count = data.count) {
  const key = `${count} ${data.sizeOf}`;
  if (!dataStores.has(key)) dataStores.set(key, rig.dataStore(count, data.sizeOf));
  return dataStores.get(key);
}

/** Resolves to each tool's trials, and the app's replies. */
async function play(bench) {
  const { from, to, staging, link, isTopUp } = bench;
  const minio = await rig.minio(bench.secure);
  const portOf = ({ port }) => (link ? slowLink(port, link) : port);
  const port = await portOf(minio);

  const buckets = new Map();
  async function bucketOf(data) {
    if (buckets.has(data)) return buckets.get(data);
    const place = await minio.place(port);
    const direct = { ...place, endpoint: place.endpoint.replace(/\d+$/, minio.port) };
    await timed(TOOLS['s5cmd, tuned']({ from: data, to: direct, width: 32 }), rig.home);
    return buckets.set(data, place).get(data);
  }

  /** Gives `use` an empty target and state, and then checks what it left there. */
  async function trial(tool, use) {
    const data = dataFor(bench.data, bench.samples?.[tool]);
    // Azurite slows down as it fills, and frees nothing for minutes.
    const azurite = to === 'azure' ? await rig.azurite() : undefined;
    const home = fs.mkdtempSync(path.join(rig.home, 'home-'));
    try {
      const places = {
        folder: rig.folderPlace,
        s3: () => (isTopUp ? bucketOf(data) : minio.place(port)),
        azure: async () => azurite.place(await portOf(azurite)),
      };
      const job = {
        from: from === 's3' ? await bucketOf(data) : data,
        staging: await places[staging]?.(),
        to: await places[to]?.(),
        width: link ? 256 : 32,
        isTopUp,
      };
      if (staging)
        await crossdock(
          home,
          'set',
          'create',
          'site',
          '--source',
          data.path,
          '--staging',
          locationOf(job.staging),
        );
      const requests = async () => (await minio.requests()) + (azurite?.requests() ?? 0);
      const before = await requests();
      const result = await use(job, home);
      const made = (await requests()) - before;
      if (job.to) await rig.requireExactCopy(job.to, data);
      else
        await (tool === 'Crossdock' ? rig.requireStaged : rig.requireExactCopy)(job.staging, data);
      if (!isTopUp) for (const place of [job.staging, job.to]) await place?.drop();
      return { ...result, requests: made, items: data.md5s.size, bytes: data.bytes };
    } finally {
      await azurite?.stop();
      fs.rmSync(home, { recursive: true });
    }
  }

  try {
    const shape = (kind) => kind && { kind, path: kind === 'folder' ? '.' : undefined };
    const tools = (bench.tools ?? Object.keys(TOOLS))
      .filter((tool) => values.tool?.includes(tool) ?? true)
      .filter((tool) => TOOLS[tool]({ from: shape(from), to: shape(to), staging: shape(staging) }));
    const trials = Object.fromEntries(tools.map((tool) => [tool, []]));
    for (
      let round = 0;
      round < Math.min(Number(values.rounds), bench.mostRounds ?? Infinity);
      round++
    )
      // The order rotates, so no tool always meets the same state of the server.
      for (const place of tools.keys()) {
        const tool = tools[(place + round) % tools.length];
        trials[tool].push(await trial(tool, (job, home) => timed(TOOLS[tool](job), home)));
        console.error(
          `${bench.title}, round ${round + 1}: ${tool} ${trials[tool].at(-1).seconds.toFixed(2)} s`,
        );
      }
    const throughApp = async (job, home) => ({ replies: await repliesDuring(job, home) });
    return { trials, ...(!values['no-app'] && (await trial('Crossdock', throughApp))) };
  } finally {
    await minio.stop();
  }
}

const medians = {};
console.log(`Medians on ${cpus().length} × ${cpus()[0].model}, Node ${process.version}.\n`);
console.log('| Case | Tool | Seconds (range) | CPU seconds | Peak MiB | Requests | Targets |');
console.log(`|${' --- |'.repeat(7)}`);
try {
  for (const bench of chosen) {
    const { trials, replies } = await play(bench);
    const mediansOf = (all) =>
      Object.fromEntries(
        Object.keys(all[0]).map((field) => [field, median(all.map((one) => one[field]))]),
      );
    const by = (medians[bench.name] = Object.fromEntries(
      Object.entries(trials).map(([tool, all]) => [tool, mediansOf(all)]),
    ));
    const targets = values.tool ? [] : bench.targets(by, medians[bench.needs]);
    if (replies) {
      const slow = replies.toSorted((a, b) => a - b)[Math.ceil(replies.length * 0.99) - 1];
      targets.push([
        `App's replies, ms at the 99th percentile ≤ ${SLOWEST_REPLY}`,
        slow,
        slow <= SLOWEST_REPLY,
      ]);
    }
    if (targets.some(([, , isMet]) => !isMet)) process.exitCode = 1;
    const verdicts = targets.map(
      ([name, figure, isMet]) => `${name}: ${figure.toPrecision(3)}, ${isMet ? 'met' : 'MISSED'}`,
    );
    for (const [index, [tool, { seconds, cpu, mebibytes, requests, items }]] of Object.entries(
      by,
    ).entries()) {
      const times = trials[tool].map((each) => each.seconds);
      const cells = [
        index === 0 ? bench.title : '',
        items === bench.data.count ? tool : `${tool}, on ${items}`,
        `${seconds.toFixed(1)} (${Math.min(...times).toFixed(1)} to ${Math.max(...times).toFixed(1)})`,
        cpu.toFixed(1),
        mebibytes.toFixed(0),
        requests.toLocaleString('en'),
        index === 0 ? verdicts.join('; ') : '',
      ];
      console.log(`| ${cells.join(' | ')} |`);
    }
  }
} finally {
  fs.rmSync(rig.home, { recursive: true, force: true });
}
