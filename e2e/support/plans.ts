import path from 'node:path';
import Database from 'better-sqlite3';
import { savedZip } from './confluence.ts';
import { machine } from './crossdock.ts';
import { newDatabase } from './postgres.ts';
import { programs } from './stores.ts';
import { tempFolder } from './temp.ts';

export const hasPostgres = programs.postgres !== undefined;
export const QUEUES = hasPostgres ? ['sqlite', 'postgres'] : ['sqlite'];

/** Makes machines that share an empty database, and nothing else. */
export async function newCluster() {
  const url = await newDatabase(programs.postgres);
  return { url, machine: () => machine({ CROSSDOCK_QUEUE: url }) };
}

/** Saves a plan of all of a site's spaces, with folders for whichever of its stores is not given. */
export async function planOf(
  admin,
  name,
  site,
  { staging = tempFolder(), target = tempFolder(), flags = [] } = {},
) {
  const folder = tempFolder();
  const source = savedZip(folder, site.files());
  await admin.ok(
    'plan',
    'create',
    name,
    '--source',
    source,
    '--staging',
    staging,
    '--target',
    target,
    ...flags,
  );
  return { folder, source, staging, target };
}

export const boardOf = async (admin, name) =>
  (await admin.ok('plan', 'show', name)).items.map(
    (item) => `${item.name} ${item.step} ${item.status}`,
  );

/** What a machine's own records say it ran, whatever the queue says. */
export function runsOn({ state }) {
  const db = new Database(path.join(state, 'state.db'));
  const runs = db
    .prepare(
      'SELECT title, set_name AS "set", status, started_at AS started, finished_at AS finished FROM runs',
    )
    .all();
  db.close();
  return runs;
}
