import { expect, test } from 'vitest';
import { codesOf, findingOf, until } from '../support/crossdock.ts';
import { ALL, connect, forSources, MYSQLS, series, tableSet } from '../support/tables/databases.ts';

const ITEMS = 'CREATE TABLE items (id integer PRIMARY KEY, n integer)';
const EVERY_ITEM = 'SELECT * FROM items ORDER BY id';
const fill = (count) => `${ITEMS}; INSERT INTO items SELECT n, 0 FROM ${series(count)}`;
const LARGE = `(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 500))`;

forSources(ALL, (flavour) => {
  test('a transaction that is open across the snapshot is not lost, and a killed snapshot goes on', async () => {
    const { source, target, admin, ok, sync, same } = await tableSet(flavour, fill(3000), {
      mapping: 'chunkRows: 100',
      flags: ['--rate', '300'],
    });
    const slow = await connect(source.url);
    await slow.run('BEGIN; UPDATE items SET n = 7 WHERE id IN (1, 3000)');
    const first = admin.start('tables', 'run', 'shop');
    const chunks = async () =>
      Number(await target.value('SELECT count(*) FROM crossdock_tables.chunks').catch(() => 0));
    // PostgreSQL makes its slot only once that transaction has ended.
    await until(async () =>
      flavour === 'postgres'
        ? source.value(`SELECT 1 FROM pg_replication_slots WHERE database = current_database()`)
        : (await chunks()) > 0,
    );
    await slow.run('COMMIT');
    await until(async () => (await chunks()) >= 3);
    first.child.kill('SIGKILL');
    await first.ended;
    await source.run(
      'UPDATE items SET id = -id WHERE id IN (2, 2999); UPDATE items SET id = 4000 WHERE id = 3; DELETE FROM items WHERE id IN (4, 2998)',
    );
    await ok('edit', '--rate', 'none');
    const { copied } = (await sync()).tables;
    expect(copied).toBeGreaterThan(0);
    expect(copied).toBeLessThanOrEqual(2701);
    await same(EVERY_ITEM);
  });

  test('a snapshot that is stopped, or loses a connection in the middle of a chunk, goes on', async () => {
    const { target, admin, ok, same } = await tableSet(flavour, fill(20_000), {
      flags: ['--rate', '100'],
    });
    const copying = `FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY%' AND state = 'active'`;
    const first = admin.start('tables', 'run', 'shop', '--json');
    await until(() => target.value(`SELECT 1 ${copying}`));
    first.child.kill('SIGINT');
    expect((await first.report()).status).toBe('stopped');
    await until(async () => !(await target.value(`SELECT 1 ${copying}`)));
    const second = admin.start('tables', 'run', 'shop', '--once', '--json');
    await until(() => target.value(`SELECT pg_terminate_backend(pid) ${copying}`));
    await ok('edit', '--rate', 'none');
    expect(await second.report()).toMatchObject({ exit: 0, tables: { errors: { connection: 1 } } });
    await same('SELECT count(*), sum(id) FROM items');
  });

  test('many changes to a key, swapped unique values and a TRUNCATE arrive', async () => {
    const { source, sync, same } = await tableSet(
      flavour,
      `${ITEMS}; CREATE UNIQUE INDEX n_once ON items (n); INSERT INTO items SELECT n, n FROM ${series(2000)}; CREATE TABLE drafts (id integer PRIMARY KEY); INSERT INTO drafts VALUES (1)`,
    );
    await sync();
    await source.run(`BEGIN; UPDATE items SET n = -n; UPDATE items SET n = 2001 + n WHERE id <= 20 OR id > 1980; UPDATE items SET n = -n WHERE n < 0; COMMIT;
      DELETE FROM items WHERE id = 5; INSERT INTO items VALUES (5, NULL); UPDATE items SET id = 9000 WHERE id = 5;
      INSERT INTO drafts VALUES (2); TRUNCATE TABLE drafts; INSERT INTO drafts VALUES (3)`);
    expect((await sync()).tables).toMatchObject({ setAside: 0, errors: {} });
    await same(EVERY_ITEM);
    await same('SELECT * FROM drafts');
  });

  test('a position is never ahead of its rows, even in a transaction of many batches', async () => {
    const { source, target, admin, sync, same } = await tableSet(flavour, fill(40_000));
    await sync();
    await source.run('UPDATE items SET n = 1');
    const blocker = await connect(target.url);
    await blocker.run('BEGIN; SELECT FROM items WHERE id = 39999 FOR UPDATE');
    const run = admin.start('tables', 'run', 'shop');
    await until(
      async () =>
        (await target.value(
          `SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`,
        )) === '1',
    );
    run.child.kill('SIGKILL');
    await run.ended;
    await blocker.run('ROLLBACK');
    const applied = Number(await target.value('SELECT sum(n) FROM items'));
    expect([applied > 0, applied < 40_000]).toEqual([true, true]);
    expect((await sync()).tables.updated).toBe(40_000);
    await same('SELECT count(*), sum(n) FROM items');
  });

  test('reading a table again rewrites only what differs, and finds the rows that vanished', async () => {
    const { source, target, ok, sync, same, map, tables } = await tableSet(
      flavour,
      `${fill(500)}; CREATE TABLE words (word varchar(9) PRIMARY KEY); INSERT INTO words VALUES ('a'), ('B'), ('c')`,
      { mapping: 'chunkRows: 100' },
    );
    await sync();
    const versions = async () =>
      (
        await target.rows(
          `SELECT id, xmin, ctid FROM items UNION ALL SELECT ascii(word) * 100, xmin, ctid FROM words`,
        )
      ).map(String);
    const before = new Set(await versions());
    await source.run('UPDATE items SET n = 1 WHERE id = 1; UPDATE items SET n = 0 WHERE id = 1');
    await sync();
    await ok('abandon', '--yes');
    await source.run(
      `UPDATE items SET n = 5 WHERE id = 250; DELETE FROM items WHERE id > 490; DELETE FROM words WHERE word = 'B'`,
    );
    expect(codesOf(await tables('run', '--once'))).toContain('target-has-rows');
    map('chunkRows: 100\nexistingRows: replace');
    await sync();
    await same(EVERY_ITEM);
    await same('SELECT * FROM words ORDER BY word');
    expect(
      (await versions()).filter((each) => !before.has(each)).map((each) => each.split(',')[0]),
    ).toEqual(['250']);
  });

  test('a broken connection is waited out', async () => {
    const { source, target, follow, arrives } = await tableSet(flavour, fill(10));
    const run = await follow();
    const cut = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'crossdock'`;
    await target.run(cut);
    await source.run('UPDATE items SET n = 1');
    await arrives(EVERY_ITEM);
    if (flavour === 'postgres') await source.run(cut);
    else
      for (const [id] of await source.rows(
        `SELECT ID FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND COMMAND = 'Binlog Dump'`,
      ))
        await source.run(`KILL ${id}`).catch(String);
    await source.run('UPDATE items SET n = 2');
    await arrives(EVERY_ITEM);
    expect((await run.stop()).tables.errors.connection).toBeGreaterThanOrEqual(2);
  });
});

forSources(['postgres'], () => {
  const DOCUMENTS = `CREATE TABLE docs (id int PRIMARY KEY, n int, body text); INSERT INTO docs SELECT n, 0, ${LARGE} || n FROM generate_series(1, 6) n`;
  const EVERY_DOC = 'SELECT id, n, md5(body) FROM docs ORDER BY id';

  test('a large value that an update leaves alone stays, and differs from NULL', async () => {
    const { source, target, sync, same } = await tableSet('postgres', DOCUMENTS, {
      mapping:
        'tables: { docs: [docs, { to: sizes, only: n, compute: { size: { sql: length(body), type: int } } }, { to: counts, only: n }] }',
    });
    await sync();
    await source.run(
      `UPDATE docs SET n = 1; UPDATE docs SET body = NULL WHERE id = 2; UPDATE docs SET body = ${LARGE} WHERE id = 3; UPDATE docs SET n = 2 WHERE id <= 3`,
    );
    await target.run('DELETE FROM docs WHERE id = 4');
    await sync();
    await same(EVERY_DOC);
    expect(await target.rows('SELECT id, n, size FROM sizes ORDER BY id')).toEqual(
      await source.rows('SELECT id, n, length(body) FROM docs ORDER BY id'),
    );
  });

  test("a key change keeps its large value, and fires none of the target's cascades", async () => {
    const schema = `${DOCUMENTS}; CREATE TABLE marks (id int PRIMARY KEY, doc int REFERENCES docs ON DELETE CASCADE DEFERRABLE); INSERT INTO marks VALUES (1, 1)`;
    const { source, target, sync, same, cutOver } = await tableSet('postgres', schema);
    await target.run(`${schema}; TRUNCATE docs, marks`);
    await sync();
    await source.run('UPDATE docs SET n = 1 WHERE id = 6');
    expect((await sync()).tables.reread).toBe(0);
    await source.run(`UPDATE docs SET id = 20 WHERE id = 2; UPDATE docs SET n = 5 WHERE id = 20;
      BEGIN; SET CONSTRAINTS ALL DEFERRED; UPDATE docs SET id = 10 WHERE id = 1; UPDATE docs SET id = 1 WHERE id = 3; COMMIT`);
    await sync();
    await same(EVERY_DOC);
    await same('TABLE marks');
    await cutOver();
  });

  test('a row that was received and not committed comes again, however long it waited', async () => {
    const { source, target, follow, sync, same } = await tableSet('postgres', fill(1));
    const run = await follow();
    const blocker = await connect(target.url);
    await blocker.run('BEGIN; LOCK items');
    const end = await source.value('INSERT INTO items VALUES (2, 0); SELECT pg_current_wal_lsn()');
    const replies = `FROM pg_stat_replication r JOIN pg_replication_slots s ON active_pid = pid WHERE database = current_database() AND sent_lsn >= '${end}'`;
    const seconds = new Set([undefined]);
    await until(
      async () =>
        seconds.add(await source.value(`SELECT date_trunc('second', reply_time) ${replies}`)).size >
        3,
    );
    expect(await source.value(`SELECT confirmed_flush_lsn < '${end}' ${replies}`)).toBe('t');
    run.child.kill('SIGKILL');
    await run.ended;
    await blocker.run('ROLLBACK');
    await sync();
    await same(EVERY_ITEM);
  });

  test('the commit that lies right behind a confirmed one is not skipped', async () => {
    const { source, target, admin, sync, ok, same } = await tableSet('postgres', fill(1));
    await sync();
    const [one, two, blocker] = [
      await connect(source.url),
      await connect(source.url),
      await connect(target.url),
    ];
    await one.run('BEGIN; INSERT INTO items VALUES (2, 0)');
    await two.run('BEGIN; UPDATE items SET n = 1 WHERE id = 1');
    await one.run('COMMIT');
    await two.run('COMMIT');
    // At this rate a batch is one row, so the first commit is confirmed alone.
    await ok('edit', '--rate', '4');
    await blocker.run('BEGIN; SELECT FROM items FOR UPDATE');
    const run = admin.start('tables', 'run', 'shop');
    await until(() =>
      target.value(
        `SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`,
      ),
    );
    const stored = await target.value(
      `SELECT (left(position, 8) || '/' || right(position, 8))::pg_lsn FROM crossdock_tables.sets`,
    );
    await until(
      async () =>
        (await source.value(
          'SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE database = current_database()',
        )) === stored,
    );
    expect(await target.rows(EVERY_ITEM)).toEqual([
      ['1', '0'],
      ['2', '0'],
    ]);
    run.child.kill('SIGKILL');
    await run.ended;
    await blocker.run('ROLLBACK');
    await sync();
    await same(EVERY_ITEM);
  });

  test('a failure that is not about a row stops the stream there', async () => {
    const { source, target, follow, sync, same } = await tableSet('postgres', fill(1));
    const run = await follow();
    await target.run('ALTER TABLE items RENAME n TO m');
    await source.run('INSERT INTO items VALUES (2, 0)');
    expect(findingOf(await run.report(), 'database-refused').message).toContain('column "n"');
    await target.run('ALTER TABLE items RENAME m TO n');
    await source.run('INSERT INTO items VALUES (3, 0)');
    await sync();
    await same(EVERY_ITEM);
  });

  test('partitions, inheritance, generated columns and awkward names are carried', async () => {
    const odd = `"we;ird ""sch"."ta'b.le%$1"`;
    const { source, target, sync, same, cutOver } = await tableSet(
      'postgres',
      `CREATE TABLE events (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED) PARTITION BY RANGE (id);
       CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF events DEFAULT;
       CREATE TABLE base (id int PRIMARY KEY); CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (base);
       CREATE SCHEMA "we;ird ""sch"; CREATE TABLE ${odd} ("se lect" text PRIMARY KEY, t int, s int, "a""b" int UNIQUE);
       INSERT INTO events VALUES (1), (20); INSERT INTO base VALUES (1); INSERT INTO heir VALUES (1); INSERT INTO ${odd} VALUES ('''); --\\', 1, 1, 1)`,
    );
    await sync();
    await source.run(
      `UPDATE events SET id = 30 WHERE id = 1; INSERT INTO heir VALUES (2); UPDATE ${odd} SET t = 2`,
    );
    await cutOver();
    for (const table of ['events', 'ONLY base', 'heir', odd])
      await same(`SELECT * FROM ${table} ORDER BY 1`);
    expect(await target.value('INSERT INTO events VALUES (4) RETURNING twice')).toBe('8');
  });
});

forSources(MYSQLS, (flavour) => {
  test("InnoDB's cascades, which the log leaves out, reach the target", async () => {
    const { source, sync, same } = await tableSet(
      flavour,
      `CREATE TABLE folders (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES folders (id) ON DELETE CASCADE);
       CREATE TABLE files (folder int, name varchar(9), seen_in int, PRIMARY KEY (folder, name),
         FOREIGN KEY (folder) REFERENCES folders (id) ON DELETE CASCADE ON UPDATE CASCADE,
         FOREIGN KEY (seen_in) REFERENCES folders (id) ON DELETE SET NULL ON UPDATE CASCADE);
       INSERT INTO folders VALUES (1, NULL), (2, 1), (3, 2), (4, NULL), (5, NULL), (6, NULL);
       INSERT INTO files VALUES (3, 'a', 4), (4, 'b', 3), (5, 'c', 4), (4, 'e', 5), (6, 'd', 6)`,
    );
    await sync();
    await source.run(`DELETE FROM folders WHERE id = 1; UPDATE folders SET id = 50 WHERE id = 5;
      SET foreign_key_checks = 0; DELETE FROM folders WHERE id = 6; INSERT INTO folders VALUES (6, NULL)`);
    expect((await sync()).tables).toMatchObject({ deleted: 2, updated: 1 });
    await same('SELECT * FROM folders ORDER BY id');
    await same('SELECT * FROM files ORDER BY name');
  });

  test('a parent that a cascade removed and that comes back does not inherit its children', async () => {
    const follows = 'ON DELETE CASCADE ON UPDATE CASCADE';
    const { source, sync, ok, same } = await tableSet(
      flavour,
      `CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY, a int, FOREIGN KEY (a) REFERENCES a (id) ${follows});
       CREATE TABLE c (id int PRIMARY KEY, b int, FOREIGN KEY (b) REFERENCES b (id) ${follows});
       INSERT INTO a VALUES (1), (9); INSERT INTO b VALUES (1, 1), (2, 1)`,
    );
    await sync();
    await source.run(`UPDATE a SET id = 2 WHERE id = 1; INSERT INTO c VALUES (1, 1), (2, 2); DELETE FROM a WHERE id = 2;
      INSERT INTO b VALUES (1, 9); INSERT INTO c VALUES (3, 1)`);
    // At this rate each transaction is a batch, and b is read again when it is already ahead of the log.
    await ok('edit', '--rate', '4');
    await sync();
    await same('SELECT * FROM c ORDER BY id');
  });

  test('a row of many packets and a new log file arrive, and a generated column keeps its values', async () => {
    const { source, follow, arrives, cutOver } = await tableSet(
      flavour,
      'CREATE TABLE `big ``one?` (id int PRIMARY KEY, __proto__ longtext, twice int AS (id * 2) VIRTUAL)',
      {
        mapping: 'tables: { "big `one?": big }',
      },
    );
    await source.run('CREATE VIEW big AS SELECT * FROM `big ``one?`');
    await follow();
    await source.run(
      `FLUSH BINARY LOGS; INSERT INTO big (id, __proto__) VALUES (1, REPEAT('abcdefg', 3000000)), (2, '')`,
    );
    await arrives('SELECT id, md5(__proto__), twice FROM big ORDER BY id');
    await cutOver();
  });
});
