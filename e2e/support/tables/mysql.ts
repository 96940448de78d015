import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import mysql from 'mysql2/promise';
import { findProgram, launch } from '../servers.ts';

export const MYSQL_PASSWORD = 'tables/p@ss word';

/** Debian puts the server where only root's PATH looks. */
export const findServer = (flavour) =>
  flavour === 'mysql'
    ? findProgram('mysqld')
    : (findProgram('mariadbd') ?? ['/usr/sbin/mariadbd'].find(existsSync));

export const mysqlUrl = (port, database = '', user = 'crossdock') =>
  `mysql://${user}:${encodeURIComponent(MYSQL_PASSWORD)}@127.0.0.1:${port}/${database}`;

export async function mysqlClient(uri) {
  const client = await mysql.createConnection({
    uri,
    multipleStatements: true,
    dateStrings: true,
    jsonStrings: true,
    supportBigNumbers: true,
    bigNumberStrings: true,
    charset: 'utf8mb4',
    allowPublicKeyRetrieval: true,
  });
  await client.query(`SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'`);
  return client;
}

/** `flavour` is mysql or mariadb. Its zone is not UTC, so that nothing passes by luck. */
export function startMysql(flavour, ...options) {
  const server = findServer(flavour);
  const asRoot = process.getuid?.() === 0 ? ['--user=root'] : [];
  return launch(
    server,
    (folder, port) => {
      const [data, init] = ['data', 'init.sql'].map((name) => path.join(folder, name));
      const common = ['--no-defaults', `--datadir=${data}`, ...asRoot];
      if (flavour === 'mysql')
        execFileSync(server, [...common, '--initialize-insecure'], { stdio: 'pipe' });
      else
        execFileSync(findProgram('mariadb-install-db'), [...common, '--skip-test-db', '--force'], {
          stdio: 'pipe',
        });
      writeFileSync(
        init,
        `SET sql_log_bin = 0;\nCREATE USER crossdock IDENTIFIED BY '${MYSQL_PASSWORD}';\nGRANT ALL ON *.* TO crossdock WITH GRANT OPTION;\n`,
      );
      return [
        ...common,
        ...[
          `--port=${port}`,
          '--bind-address=127.0.0.1',
          `--socket=${path.join(folder, 'socket')}`,
          `--tmpdir=${folder}`,
        ],
        ...[
          `--init-file=${init}`,
          '--skip-name-resolve',
          `--server-id=${randomInt(1, 2 ** 20)}`,
          '--default-time-zone=+05:30',
        ],
        ...[
          '--log-bin=binlog',
          '--binlog-format=ROW',
          '--binlog-row-metadata=FULL',
          '--log-slave-updates',
          '--max-connections=300',
          '--character-set-server=utf8mb4',
          '--collation-server=utf8mb4_general_ci',
        ],
        ...(flavour === 'mysql' ? ['--mysqlx=OFF'] : ['--max-allowed-packet=64M']),
        ...options,
      ];
    },
    {},
    async (port) => (await (await mysqlClient(mysqlUrl(port))).end(), true),
  );
}
