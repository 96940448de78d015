// Times writes and reads through the sync proxy, beside a plain Node proxy. docs/performance.md gives the method.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Pool } from 'undici';
import { MAPPING, peopleAt, startApp } from '../support/example-apps.ts';
import { startPostgres, urlOf } from '../support/postgres.ts';
import { freePort } from '../support/servers.ts';
import { crossdock, environmentOf } from '../support/standalone.ts';
import { judged, median, printTable, spread } from './figures.ts';
import { CLI } from './measure.ts';

const { rounds } = parseArgs({ options: { rounds: { type: 'string', default: '3' } } }).values;
const [RECORDS, TIMED, CLIENTS, SECONDS, PAUSE] = [500, 1000, 32, 5, 5];

const PLAIN = `const http = require('node:http'), [port, to] = process.argv.slice(1), agent = new http.Agent({ keepAlive: true });
http.createServer((request, response) => request.pipe(http.request({ agent, host: '127.0.0.1', port: to, method: request.method, path: request.url, headers: request.headers },
  (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers))))).listen(port, '127.0.0.1');`;

// On a real disk, as the outbox waits for it.
const home = fs.mkdtempSync(path.join(tmpdir(), 'crossdock-'));
const postgres = await startPostgres();
const mapping = path.join(home, 'mapping.yaml');
fs.writeFileSync(mapping, MAPPING.replace('compareMinutes: 15', ''));

async function measure(origin, ids) {
  const pool = new Pool(origin, { connections: CLIENTS });
  let count = 0;
  const call = async (method) => {
    const [headers, began] = [
      { 'content-type': 'application/json', 'x-user': 'someone' },
      performance.now(),
    ];
    const { statusCode, body } = await pool.request({
      method,
      headers,
      path: `/v2/customers/${ids[++count % ids.length]}`,
      body: method === 'GET' ? null : JSON.stringify({ displayName: `Name ${count}` }),
    });
    await body.dump();
    assert.equal(statusCode, 200);
    return performance.now() - began;
  };
  const times = async (method, length, pause) => {
    const proxies = Object.entries({
    'Plain Node proxy': plain,
    'Near real time, SQLite': synced('near-real-time'),
    'Near real time, PostgreSQL': synced('near-real-time', '--store', urlOf(postgres.port, 'postgres')),
    'Real time, SQLite': synced('real-time'),
  });
  const all = proxies.map(() => []);
  for (let round = 1; round <= Number(rounds); round++)
    for (const [at, [name, start]] of proxies.entries()) all[at].push(await trial(`${name}, round ${round}`, start));
  console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}.`);
  printTable(
    ['Proxy', 'Write, median ms', '99th percentile', 'Added (range)', 'Read, median ms', 'Writes a second'],
    proxies.map(([name], at) => {
      const of = (figure) => median(all[at].map((each) => each[figure]));
      const added = all[at].map(({ write }, round) => write - all[0][round].write);
      const shown = at === 0 ? '' : spread(added, (figure) => figure.toFixed(2));
      return [
        name,
        of('write').toFixed(2),
        of('slow').toFixed(1),
        name.startsWith('Near') ? judged(`${shown}; under 5`, median(added) < 5) : shown,
        of('read').toFixed(2),
        Math.round(of('rate')).toLocaleString('en'),
      ];
    }),
  );
} finally {
  await postgres.stop();
  fs.rmSync(home, { recursive: true });
}
