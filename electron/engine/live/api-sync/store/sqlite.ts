import { openDatabase, type Statement } from '../../../state/database.ts';
import { syncMigrations, type Database, type Sql } from './database.ts';

interface Waiting {
  work: (sql: Sql) => Promise<unknown>;
  resolve: (result: never) => void;
  reject: (error: unknown) => void;
}

/** For the proxies of one machine. Transactions that come together share one wait for the disk. */
export function openSqlite(file: string): Database {
  const db = openDatabase(file, syncMigrations);
  db.pragma('synchronous = FULL');
  const statements = new Map<string, Statement>();
  const query: Sql['query'] = <Row>(text: string, ...values: unknown[]) =>
    new Promise<Row[]>((resolve) => {
      const statement = statements.get(text) ?? db.prepare(text);
      statements.set(text, statement);
      resolve(
        statement.reader ? (statement.all(...values) as Row[]) : (statement.run(...values), []),
      );
    });
  const waiting: Waiting[] = [];
  let committing: Promise<void> = Promise.resolve();

  async function commitAll(): Promise<void> {
    await new Promise(setImmediate);
    const batch = waiting.splice(0);
    const endings: (() => void)[] = [];
    try {
      await query('BEGIN IMMEDIATE');
      for (const { work, resolve, reject } of batch) {
        await query('SAVEPOINT one');
        try {
          endings.push(resolve.bind(undefined, (await work({ query })) as never));
        } catch (error) {
          await query('ROLLBACK TO one');
          endings.push(reject.bind(undefined, error));
        }
        await query('RELEASE one');
      }
      await query('COMMIT');
      for (const end of endings) end();
    } catch (error) {
      if (db.open && db.inTransaction) db.exec('ROLLBACK');
      for (const { reject } of batch) reject(error);
    }
  }

  return {
    query,
    forUpdate: '',
    transaction: (work) =>
      new Promise((resolve, reject) => {
        if (waiting.push({ work, resolve, reject }) === 1) committing = committing.then(commitAll);
      }),
    async close() {
      await committing;
      db.close();
    },
  };
}
