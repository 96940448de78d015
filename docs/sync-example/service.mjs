// What the two example applications share: a server, and records that outlive a kill.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const [port = '0', file] = process.argv.slice(2);
const collections = new Map();

export function collection(name) {
  if (!collections.has(name)) collections.set(name, new Map());
  return collections.get(name);
}

function apply([name, id, record]) {
  if (record) collection(name).set(id, record);
  else collection(name).delete(id);
}

/** Each change is a collection, an id, and a record or null. They are kept together or not at all. */
export function save(...changes) {
  if (file) appendFileSync(file, `${JSON.stringify(changes)}\n`);
  changes.forEach(apply);
}

/** `answer` gives a status, a body and perhaps headers. */
export function serve(answer) {
  for (const line of file && existsSync(file)
    ? readFileSync(file, 'utf8').split('\n').slice(0, -1)
    : [])
    JSON.parse(line).forEach(apply);
  const server = createServer(async (request, response) => {
    let [status, body, headers] = [400, { error: 'That cannot be read.' }];
    try {
      const [given, url] = [await text(request), new URL(request.url, 'http://example')];
      const isForm = /urlencoded/.test(request.headers['content-type']);
      const fields = isForm
        ? Object.fromEntries(new URLSearchParams(given))
        : JSON.parse(given || '{}');
      [status, body, headers] = answer({
        method: request.method,
        headers: request.headers,
        url,
        fields,
      });
    } catch (error) {
      console.error(error.message);
    }
    response
      .writeHead(status, { 'content-type': 'application/json', ...headers })
      .end(JSON.stringify(body));
  });
  server.listen(Number(port), '127.0.0.1', () =>
    console.log(`http://127.0.0.1:${server.address().port}`),
  );
}
