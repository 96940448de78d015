// Walks a repository of a million nodes with Oak and with Crossdock, in turns, and then migrates it.

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { judge } from '../support/oak-judge.ts';
import { ROOT } from '../support/servers.ts';
import { CLI, measured } from './measure.ts';

const { values } = parseArgs({
  options: {
    nodes: { type: 'string', default: '1000000' },
    rounds: { type: 'string', default: '3' },
  },
});
const folder = mkdtempSync(path.join(tmpdir(), 'crossdock-bench-'));
const repository = path.join(folder, 'repository');
const node = (...args) => measured({ CROSSDOCK_HOME: path.join(folder, 'state') }, ...args);
const crossdock = (...args) => node(CLI, ...args, '--json');
const median = (rounds) => rounds.toSorted((a, b) => a.seconds - b.seconds)[rounds.length >> 1];

try {
  await judge('1.22', repository, '-DtarMegabytes=256', `tree=${values.nodes}`);
  const walks = { Oak: [], Crossdock: [] };
  for (let round = 0; round < Number(values.rounds); round++) {
    walks.Oak.push(JSON.parse(await judge('1.22', repository, '-DtarMegabytes=256', 'walk')));
    walks.Crossdock.push(await node(path.join(ROOT, 'e2e/bench/oak-walk.ts'), repository));
  }
  const { nodes } = walks.Oak[0];
  if (walks.Crossdock.some((walk) => walk.nodes !== nodes))
    throw new Error('The two walks saw different nodes.');
  const rows = Object.entries(walks).map(([name, rounds]) => [`Walk by ${name}`, median(rounds)]);

  await crossdock(
    'set',
    'create',
    'site',
    '--source',
    repository,
    '--staging',
    path.join(folder, 'staging'),
    '--path',
    '/content',
  );
  const packages = ['site', '--as', 'oak', '--target', path.join(folder, 'packages')];
  const steps = {
    Check: ['check', 'site'],
    Extraction: ['extract', 'site'],
    'Unchanged top-up': ['extract', 'site'],
    Packages: ['ingest', ...packages],
    Verification: ['verify', ...packages],
  };
  for (const [name, args] of Object.entries(steps)) rows.push([name, await crossdock(...args)]);

  console.log(
    `${nodes.toLocaleString('en')} nodes\n\n| Work | Seconds | Nodes a second | Peak MiB |\n|---|---|---|---|`,
  );
  for (const [name, { seconds, mebibytes = '' }] of rows)
    console.log(
      `| ${name} | ${seconds.toFixed(1)} | ${(Math.round(nodes / seconds / 1000) * 1000).toLocaleString('en')} | ${mebibytes} |`,
    );
} finally {
  rmSync(folder, { recursive: true });
}
