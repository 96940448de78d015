import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { served } from '../support/served.ts';

/** fetch would not let a test choose the Host or send a raw path. */
async function ask(url, path, { headers = {}, body } = {}) {
  const request = http.request({
    host: url.hostname,
    port: url.port,
    path,
    method: body === undefined ? 'GET' : 'POST',
    headers,
  });
  const [response] = await once(request.end(body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

const bearer = (url) => ({ authorization: `Bearer ${url.searchParams.get('token')}` });

test("answers only to this launch's token, from its own host and origin", async () => {
  const [{ url }, { url: other }] = [await served(), await served()];
  const status = async (headers) =>
    (await ask(url, '/api/sets.list', { headers, body: '{}' })).status;
  expect(await status(bearer(url))).toBe(200);
  expect(await status({ ...bearer(url), origin: url.origin })).toBe(200);
  expect(await status({})).toBe(401);
  expect(await status(bearer(other))).toBe(401);
  expect(await status({ ...bearer(url), host: `rebound.example:${url.port}` })).toBe(403);
  expect(await status({ ...bearer(url), host: `localhost.example:${url.port}` })).toBe(403);
  for (const origin of [other.origin, 'https://elsewhere.example', 'null'])
    expect(await status({ ...bearer(url), origin })).toBe(403);

  expect((await ask(url, '/')).status).toBe(401);
  const page = await ask(url, `/${url.search}`);
  expect(page.status).toBe(200);
  expect(page.headers).toMatchObject({
    'content-security-policy': expect.stringContaining("default-src 'none'; script-src 'self';"),
    'referrer-policy': 'no-referrer',
  });
});

test('refuses bad requests clearly, and serves no other file', async () => {
  const { url } = await served();
  const post = (name, body) => ask(url, `/api/${name}`, { headers: bearer(url), body });
  expect(await post('sets.create', 'not json')).toMatchObject({
    status: 400,
    body: expect.stringContaining('invalid-input'),
  });
  expect(JSON.parse((await post('sets.create', '{"name":5}')).body).field).toBe('name');
  expect((await post('constructor', '{}')).status).toBe(404);
  for (const path of ['/assets/..%2f..%2fnode/cli.js', '/assets/../../node/cli.js', '/assets/..']) {
    expect((await ask(url, path, { headers: bearer(url) })).status).toBeGreaterThanOrEqual(401);
  }
  expect((await post('sets.create', ' '.repeat(1024 * 1024 + 1))).status).toBe(413);
});

test.runIf(process.platform === 'linux')('listens on 127.0.0.1 alone', async () => {
  const { url } = await served();
  const port = Number(url.port).toString(16).toUpperCase().padStart(4, '0');
  expect(
    readFileSync('/proc/net/tcp', 'utf8').match(
      new RegExp(`\\w+(?=:${port} 00000000:0000 0A)`, 'g'),
    ),
  ).toEqual(['0100007F']);
});

test('says when its port is taken, and ends cleanly on Ctrl-C', async () => {
  const { admin, server, url } = await served();
  expect(await admin.run('serve', '--no-open', '--port', url.port)).toMatchObject({
    exit: 2,
    stderr: expect.stringContaining('--port'),
  });
  server.child.kill('SIGINT');
  expect((await server.ended).exit).toBe(0);
});
