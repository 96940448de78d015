import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect, inject, onTestFinished, test } from 'vitest';
import { codesOf, findingOf, machine, until } from '../support/crossdock.ts';
import { ask } from '../support/example-apps.ts';
import { syncSet } from '../support/sync-set.ts';

const rewrite = (set, from, to) =>
  writeFileSync(set.file, readFileSync(set.file, 'utf8').replace(from, to));

test('once records are paired, a new address has to be vouched for', async () => {
  const set = await syncSet();
  await set.ok('edit', '--target', set.apps.target.url);
  await set.direct('source').create({ email: 'a@example.org' });
  await set.ok('verify', '--repair');
  const moved = ['--source', set.apps.source.url];
  expect(findingOf(await set.sync('edit', ...moved), 'invalid-input').remedy).toContain(
    '--same-records',
  );
  expect((await set.ok('edit', '--source', `${set.gates.source.url}/`)).source).toBe(
    set.gates.source.url,
  );
  expect((await set.ok('edit', ...moved, '--same-records')).source).toBe(set.apps.source.url);
});

test('nothing is written to an application that has other records under the known ids', async () => {
  const [set, other] = [await syncSet(), await syncSet()];
  for (const name of ['a', 'b', 'c']) {
    await set.direct('source').create({ email: `${name}@example.org` });
    await other.direct('source').create({ email: `${name}@example.com` });
  }
  await set.ok('verify', '--repair');
  await set.ok('retry');
  rewrite(set, 'path: /v2/customers', 'path: /v2/clients');
  expect(findingOf(await set.sync('run'), 'invalid-input').message).toContain(
    'person.target has a wrong path',
  );
  rewrite(set, 'path: /v2/clients', 'path: /v2/customers');
  await set.ok('edit', '--source', other.apps.source.url, '--same-records');
  const writes = other.apps.source.writes();
  for (const command of [['run'], ['retry'], ['verify', '--repair']])
    expect(findingOf(await set.sync(...command), 'invalid-input').message).toContain(
      'the source has none under its id',
    );
  expect(other.apps.source.writes()).toBe(writes);
  await set.ok('retry', '--same-records');
});

test('a field or an entity is renamed only once no write waits under its name', async () => {
  const set = await syncSet();
  const first = await set.serve();
  const ids = await set.person({ city: 'Oslo' });
  set.gates.target.rule = () => 503;
  await set.via('source').update(ids.source, { city: 'Rome' });
  await first.stop();
  set.gates.target.rule = () => undefined;
  const original = readFileSync(set.file, 'utf8');
  const withPlace = original
    .replace('"city": town', '"place": town')
    .replace('"town": city', '"town": place')
    .replace('"city": reach.city', '"place": reach.city')
    .replace('"city": city', '"city": place');
  for (const [text, name] of [
    [withPlace, 'person.city'],
    [original.replace('  person:', '  human:'), 'person'],
  ]) {
    writeFileSync(set.file, text);
    expect(findingOf(await set.sync('run'), 'invalid-input').message).toContain(`rename ${name},`);
  }
  writeFileSync(set.file, original);
  const second = await set.serve();
  await set.agree([{ city: 'Rome' }]);
  await until(async () => (await set.status()).backlog.target === 0);
  await second.stop();
  writeFileSync(set.file, withPlace);
  await set.serve();
  await set.via('target').update(ids.target, { city: 'Lima' });
  await set.agree([{ city: 'Lima' }]);
});

test('a repair does not make a record with no key for the sake of one that refers to it', async () => {
  const set = await syncSet({ map: (text) => text.replace('key: name', 'key: title') });
  await ask(set.apps.source.url, 'POST', '/firms', { title: 'Red' });
  await ask(set.apps.target.url, 'POST', '/v2/organisations', { legalName: 'Red' });
  await set.direct('source').create({ email: 'a@example.org', employer: 1 });
  expect((await set.sync('verify', '--repair')).exit).toBe(3);
  expect((await ask(set.apps.target.url, 'GET', '/v2/organisations')).body).toHaveLength(1);
  expect((await set.status()).firstDeadLetters).toMatchObject([
    { reason: expect.stringContaining('company with no key') },
  ]);
});

test('a further route that deletes is synced as a deletion', async () => {
  const set = await syncSet({
    map: (text) =>
      text.replace('      writes:', "      deletes: ['POST /contacts/{id}/purge']\n$&"),
  });
  await set.serve();
  const ids = await set.person();
  // The example has no such route, so the gate answers for it.
  await set.direct('source').remove(ids.source);
  set.gates.source.rule = ({ url }) => (url.endsWith('/purge') ? 200 : undefined);
  await ask(set.urls.source, 'POST', `/contacts/${ids.source}/purge`);
  await set.agree([]);
});

test.skipIf(!inject('programs').postgres)('a store that wants a password says so', async () => {
  const set = await syncSet({ store: 'postgres' });
  await set.ok(
    'edit',
    '--store',
    set.shared.url.replace(/:[^:/@]+@/, '@').replace('127.0.0.1', 'localhost'),
  );
  expect(codesOf(await set.status())).toEqual(['auth-failed']);
});

test('a proxy does not start if it would send to itself', async () => {
  const set = await syncSet();
  await set.ok('edit', '--source', set.urls.source.replace('127.0.0.1', 'localhost'));
  expect(findingOf(await set.sync('run'), 'invalid-input').message).toContain('itself');
});

test('a mapping that finds no records or no keys signs nothing off, and repairs nothing', async () => {
  const set = await syncSet();
  await set.direct('source').create({ email: 'a@example.org' });
  await set.direct('target').create({ email: 'a@example.org' });
  rewrite(set, /items: data/g, 'items: dta');
  for (const command of [['check'], ['verify', '--repair']])
    expect(findingOf(await set.sync(...command), 'mapping-invalid').message).toContain(
      'person.source.items',
    );
  rewrite(set, /items: dta/g, 'items: data');
  rewrite(set, 'key: email', 'key: mail');
  expect(findingOf(await set.sync('check'), 'mapping-invalid').message).toContain('has a key');
  const report = await set.sync('verify', '--repair');
  expect(report).toMatchObject({ exit: 3, sync: { verification: { repaired: 0 } } });
  expect(findingOf(report, 'mapping-doubtful').message).toContain('2 records');
  await set.agree([{ email: 'a@example.org' }]);
});

test('a value that an application does not keep is not called repaired', async () => {
  const set = await syncSet({
    map: (text) => text.replace('"displayName": name', '"displayName": $lowercase(name)'),
  });
  await set.direct('source').create({ email: 'a@example.org', name: 'Mixed Case' });
  await set.direct('source').create({ email: 'b@example.org', name: 'plain' });
  const report = await set.sync('verify', '--repair');
  expect(report).toMatchObject({ exit: 3, sync: { verification: { repaired: 1 } } });
  expect(findingOf(report, 'drift-found').remedy).toContain('rewrites a value');
});

test("the status gives the modes in force, whatever has become of the mapping's file", async () => {
  const set = await syncSet();
  const modesIn = ({ endpoints }) => [...new Set(endpoints.map(({ mode }) => mode))];
  const run = await set.serve();
  await until(async () => (await set.status()).state === 'syncing');
  expect(codesOf(await set.status())).toEqual([]);
  rewrite(set, 'mode: near-real-time', 'mode: real-time');
  const stale = await set.status();
  expect([modesIn(stale), codesOf(stale)]).toEqual([['near-real-time'], ['mapping-changed']]);
  await run.stop();
  const stopped = await set.status();
  expect([modesIn(stopped), codesOf(stopped)]).toEqual([['real-time'], []]);

  rmSync(set.file);
  expect(modesIn(await set.ok('mode', 'off'))).toEqual(['off']);
  expect(findingOf(await set.status(), 'mapping-changed').message).toContain(set.file);
  await set.ok('delete');
});

test('the status says why writes wait, and a refused sign-in is an error', async () => {
  const set = await syncSet();
  await set.serve();
  const statusWith = (code) =>
    until(async () => set.status().then((status) => codesOf(status).includes(code) && status));
  set.gates.target.rule = () => 503;
  await set.via('source').create({ email: 'a@example.org' });
  expect(await statusWith('writes-waiting')).toMatchObject({
    exit: 0,
    findings: [{ message: expect.stringContaining('with 503') }],
  });
  expect(
    findingOf(
      await set.sync('edit', '--store', 'postgres://nobody@127.0.0.1:1/none'),
      'invalid-input',
    ).message,
  ).toContain('a new store starts empty');
  set.gates.target.rule = ({ method }) => (method === 'POST' ? 401 : undefined);
  expect((await statusWith('auth-failed')).exit).toBe(3);
  expect(codesOf(await set.sync('verify'))).toEqual(['auth-failed']);
  set.gates.target.rule = () => undefined;
  await set.agree([{ email: 'a@example.org' }]);
  await expect.poll(async () => codesOf(await set.status()), { timeout: 60_000 }).toEqual([]);
});

test('an application that wants a slash at the end of its paths gets one', async () => {
  const set = await syncSet({
    map: (text) =>
      text.replace('path: /contacts', 'path: /contacts/').replace('/contacts?', '/contacts/?'),
  });
  set.gates.source.rule = ({ url }) => (/^\/contacts(\/\d+)?(\?|$)/.test(url) ? 301 : undefined);
  await set.serve();
  const { id } = await set.via('target').create({ email: 'a@example.org' });
  await set.agree([{ email: 'a@example.org' }]);
  await set.via('target').update(id, { name: 'From the target' });
  await set.agree([{ name: 'From the target' }]);
  await ask(set.urls.source, 'PUT', '/contacts/1/', {
    mail: 'a@example.org',
    full_name: 'From the source',
  });
  await set.agree([{ name: 'From the source' }]);
  await set.via('target').remove(id);
  await set.agree([]);
});

test('a Link header leads to the next page, and the check doubts a single full page', async () => {
  const records = Array.from({ length: 25 }, (_, id) => ({ id, name: `n${id}` }));
  const urls = [];
  for (const hasLinks of [true, false]) {
    const server = createServer(({ url }, response) => {
      const [, id, from = 0] = /^\/all(?:\/(\d+))?(?:\?from=(\d+))?$/.exec(url);
      const end = Number(from) + 10;
      if (hasLinks && end < records.length)
        response.setHeader('link', `</all>; rel="first", </all?from=${end}>; rel="next"`);
      response.end(JSON.stringify(id ? records[id] : records.slice(from, end)));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    urls.push(`http://127.0.0.1:${server.address().port}`);
  }
  const [admin, api] = [machine(), { path: '/all', read: '{ "name": name }', write: '$' }];
  const file = `${admin.home}/mapping.json`;
  writeFileSync(
    file,
    JSON.stringify({ version: 1, entities: { thing: { key: 'name', source: api, target: api } } }),
  );
  await admin.ok(
    'sync',
    'create',
    'paged',
    '--source',
    urls[0],
    '--target',
    urls[1],
    '--mapping',
    file,
  );
  const { findings } = await admin.ok('sync', 'check', 'paged');
  expect(findings.filter(({ message }) => message.includes('one page of 10'))).toMatchObject([
    { path: 'thing in the target' },
  ]);
  expect((await admin.json('sync', 'verify', 'paged')).sync.verification.records).toMatchObject({
    verified: 10,
    missing: 15,
  });
});
