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

export const urlOf = (port, database) =>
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

/** Runs one of PostgreSQL's programs as the user that its server is. */
function runAsServer(folder, program, ...args) {
  const [command, ...rest] = [...AS_NOBODY, findProgram(program), ...args];
  execFileSync(command, rest, { cwd: folder, stdio: 'pipe' });
}

const LOGICAL = {
  wal_level: 'logical',
  max_replication_slots: 100,
  max_wal_senders: 30,
  max_connections: 200,
};

/** With `replicaOf`, a standby of the server on that port. */
export function startPostgres({ replicaOf, ...settings } = {}) {
  const [server, ...before] = [...AS_NOBODY, findProgram('postgres')];
  return launch(
    server,
    (folder, port) => {
      const [data, passwordFile] = ['data', 'password'].map((name) => path.join(folder, name));
      chmodSync(folder, 0o777);
      writeFileSync(passwordFile, POSTGRES_PASSWORD);
      const flags =
        '--username=crossdock --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync';
      if (replicaOf)
        runAsServer(
          folder,
          'pg_basebackup',
          '-R',
          '--checkpoint=fast',
          '-D',
          data,
          '-d',
          urlOf(replicaOf, 'postgres'),
        );
      else runAsServer(folder, 'initdb', data, `--pwfile=${passwordFile}`, ...flags.split(' '));
      const options = Object.entries({ ...LOGICAL, ...settings }).map(
        ([name, value]) => `--${name}=${value}`,
      );
      return [...before, '-D', data, '-h', '127.0.0.1', '-p', String(port), '-k', '', ...options];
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
