import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmodSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import pg from 'pg';
import { findProgram, launch } from './servers.ts';

export const POSTGRES_PASSWORD = 'queue/p@ss word';

/** PostgreSQL refuses to run as root. The capability lets it reach a checkout in root's own folder. */
const AS_NOBODY =
  process.getuid?.() === 0
    ? 'setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+dac_override --ambient-caps=+dac_override'.split(
        ' ',
      )
    : [];

const urlOf = (port, database) =>
  `postgres://crossdock:${encodeURIComponent(POSTGRES_PASSWORD)}@127.0.0.1:${port}/${database}`;

export async function sql(url, text, values?) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

export function startPostgres() {
  const [server, ...before] = [...AS_NOBODY, findProgram('postgres')];
  return launch(
    server,
    (folder, port) => {
      const [data, passwordFile] = ['data', 'password'].map((name) => path.join(folder, name));
      chmodSync(folder, 0o777);
      writeFileSync(passwordFile, POSTGRES_PASSWORD);
      const [initdb, ...args] = [
        ...AS_NOBODY,
        findProgram('initdb'),
        data,
        `--pwfile=${passwordFile}`,
      ];
      const flags =
        '--username=crossdock --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync';
      execFileSync(initdb, [...args, ...flags.split(' ')], { cwd: folder, stdio: 'pipe' });
      return [...before, '-D', data, '-h', '127.0.0.1', '-p', String(port), '-k', ''];
    },
    {},
    (port) => sql(urlOf(port, 'postgres'), 'SELECT 1'),
    // SIGKILL would leave its child processes and shared memory behind.
    { stopSignal: 'SIGQUIT' },
  );
}

/** The URL of an empty database. */
export async function newDatabase(port) {
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  await sql(urlOf(port, 'postgres'), `CREATE DATABASE ${name}`);
  return urlOf(port, name);
}
