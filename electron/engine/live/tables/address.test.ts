import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseDatabase } from './address.ts';

const word = fc
  .string({ unit: fc.constantFrom(...'az/?#@:% é&='), minLength: 1 })
  .map((text) => `w${text}w`);

test('any user, password and database read back, and the label has no password', () =>
  fc.assert(
    fc.property(word, word, word, (user, secret, database) => {
      const password = `secret${secret}`;
      const [a, b, c] = [user, password, database].map(encodeURIComponent);
      const address = parseDatabase(` "MariaDB://${a}:${b}@DB.example.org/${c}"\r\n`);
      expect(address).toMatchObject({
        kind: 'mysql',
        host: 'db.example.org',
        port: 3306,
        user,
        password,
        database,
        tls: 'verify-full',
      });
      expect(parseDatabase(address.text)).toEqual(address);
      expect(address.label).not.toContain('secret');
    }),
  ));

test('TLS is off only on loopback, or when asked', () => {
  const modeOf = (rest) => parseDatabase(`postgres://u@${rest}`).tls;
  expect(
    ['[::1]/d', '127.0.0.1:5/d', '127.0.0.1.example.org/d', 'h/d?sslmode=disable'].map(modeOf),
  ).toEqual(['disable', 'disable', 'verify-full', 'disable']);
});

test.for([
  'postgres://u:hunter/2@h/d',
  'postgres://u:hunter#2@h/d',
  'postgres://u:12/hunter@h/d',
  'u:hunter@h/d',
  'postgres://u:hunter@h',
  'oracle://u:hunter@h/d',
  'postgres://u:hunter@h/d?sslmode=prefer',
])('%s is refused without being quoted', (typed) => {
  expect(() => parseDatabase(typed)).toThrow(/^(?!.*hunter).*(?:URL|connection)/);
});
