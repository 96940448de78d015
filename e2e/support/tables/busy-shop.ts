import { connect, series } from './databases.ts';
import { everyType, POSTGRES_TYPES } from './every-type.ts';
import { randomFrom } from '../seeds.ts';

const ROWS = 600;

/** Every type, a text key, a unique column, three levels of cascades, and a table with no key. */
export function shopSchema(flavour) {
  const columns = everyType(flavour);
  const cascades = 'ON DELETE CASCADE ON UPDATE CASCADE';
  const rows = Array.from(
    { length: 12 },
    (_, id) => `(${id}, ${columns.map(({ values }) => values[id % values.length])})`,
  );
  return `${flavour === 'postgres' ? POSTGRES_TYPES : ''}
    CREATE TABLE samples (id integer PRIMARY KEY, ${columns.map(({ name, type }) => `${name} ${type}`)});
    CREATE TABLE tags (name varchar(20) PRIMARY KEY, place integer UNIQUE, uses integer NOT NULL DEFAULT 0);
    CREATE TABLE customers (id integer PRIMARY KEY, visits integer NOT NULL);
    CREATE TABLE orders (id integer PRIMARY KEY, customer integer NOT NULL, referrer integer, total integer NOT NULL,
      FOREIGN KEY (customer) REFERENCES customers (id) ${cascades},
      FOREIGN KEY (referrer) REFERENCES customers (id) ON DELETE SET NULL ON UPDATE CASCADE);
    CREATE TABLE parts (order_id integer, line integer, amount integer NOT NULL, PRIMARY KEY (order_id, line),
      FOREIGN KEY (order_id) REFERENCES orders (id) ${cascades});
    CREATE TABLE notes (body varchar(20));
    INSERT INTO samples VALUES ${rows};
    INSERT INTO tags SELECT CONCAT('Tag ', n), n, 0 FROM ${series(ROWS)};
    INSERT INTO customers SELECT n, 0 FROM ${series(ROWS)};
    INSERT INTO orders SELECT n, n, 1 + n * 7 % ${ROWS}, n FROM ${series(ROWS)};
    INSERT INTO parts SELECT 1 + n % ${ROWS}, n, n FROM ${series(3 * ROWS)};
    INSERT INTO notes VALUES ('twice'), ('twice'), (NULL)`;
}

export const SHOP_QUERIES = [
  'SELECT * FROM tags ORDER BY place',
  'SELECT * FROM customers ORDER BY id',
  'SELECT * FROM orders ORDER BY id',
  'SELECT * FROM parts ORDER BY order_id, line',
  `SELECT COALESCE(body, '-'), count(*) FROM notes GROUP BY 1 ORDER BY 1`,
];

const BROKE_A_RULE = /duplicate|foreign key|deadlock/i;

/** Inserts, updates, changes keys and deletes, in transactions of which some roll back, until it is stopped. */
export async function startWriter({ url, flavour }, seed) {
  const [session, random, columns] = [await connect(url), randomFrom(seed), everyType(flavour)];
  const one = (all) => all[random(all.length)];
  const [id, sample] = [() => random(ROWS * 1.5), () => random(60)];
  const tag = () => `'${one(['Tag', 'TAG'])} ${id()}'`;
  const set = ({ name, values }) => `${name} = ${one(values)}`;
  const statements = [
    () => `INSERT INTO samples VALUES (${sample()}, ${columns.map(({ values }) => one(values))})`,
    () => `UPDATE samples SET ${set(one(columns))} WHERE id = ${sample()}`,
    () => `UPDATE samples SET ${set(one(columns))} WHERE id = ${sample()}`,
    () => `UPDATE samples SET id = ${sample()} WHERE id = ${sample()}`,
    () => `DELETE FROM samples WHERE id = ${sample()}`,
    () => `INSERT INTO tags VALUES (${tag()}, ${id()}, 0)`,
    () => `UPDATE tags SET name = ${tag()} WHERE name = ${tag()}`,
    () => `UPDATE tags SET name = UPPER(name), uses = uses + 1 WHERE place = ${id()}`,
    (a = id(), b = id()) =>
      `UPDATE tags SET place = -1 WHERE place = ${a}; UPDATE tags SET place = ${a} WHERE place = ${b}; UPDATE tags SET place = ${b} WHERE place = -1`,
    () => `DELETE FROM tags WHERE name = ${tag()}`,
    () => `INSERT INTO customers VALUES (${id()}, 0)`,
    () => `INSERT INTO customers VALUES (${id()}, 0)`,
    () => `UPDATE customers SET id = ${id()} WHERE id = ${id()}`,
    () => `UPDATE customers SET visits = visits + 1 WHERE id % 3 = ${random(3)}`,
    () => `DELETE FROM customers WHERE id = ${id()} AND id % 2 = 0`,
    (n = id()) =>
      `INSERT INTO orders VALUES (${n}, ${id()}, ${id()}, 0); INSERT INTO parts VALUES (${n}, 1, 1), (${n}, 2, 2)`,
    (n = id()) =>
      `INSERT INTO orders VALUES (${n}, ${id()}, NULL, 0); INSERT INTO parts VALUES (${n}, 1, 1)`,
    () => `UPDATE orders SET id = ${id()} WHERE id = ${id()}`,
    () => `UPDATE orders SET customer = ${id()}, total = total + 1 WHERE id = ${id()}`,
    () => `INSERT INTO parts VALUES (${id()}, ${id()}, 0)`,
    () => `UPDATE parts SET amount = amount + 1 WHERE order_id % 10 = ${random(10)}`,
    () => `INSERT INTO notes VALUES ('note ${random(9)}')`,
  ];
  const writer = { commits: 0, stopped: false };
  const writing = (async () => {
    while (!writer.stopped) {
      const end = random(10) === 0 ? 'ROLLBACK' : 'COMMIT';
      try {
        await session.run(
          `BEGIN; ${Array.from({ length: 1 + random(2) }, () => one(statements)()).join('; ')}; ${end}`,
        );
        writer.commits += Number(end === 'COMMIT');
      } catch (error) {
        if (!BROKE_A_RULE.test(error.message)) throw error;
        await session.run('ROLLBACK');
      }
      await new Promise((resolve) => setTimeout(resolve, 2));
    }
  })();
  writing.catch(() => undefined);
  return {
    commits: () => writer.commits,
    stop: () => ((writer.stopped = true), writing),
  };
}
