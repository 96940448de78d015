// The two applications of docs/sync-example, as processes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { freePort, ROOT } from './servers.ts';

const EXAMPLE = path.join(ROOT, 'docs/sync-example');
export const MAPPING = readFileSync(path.join(EXAMPLE, 'mapping.yaml'), 'utf8');

/** Resolves to the status, the headers and the parsed body. */
export async function ask(origin, method, route, body?, headers = {}) {
  const isForm = body instanceof URLSearchParams;
  const response = await fetch(origin + route, {
    method,
    body: isForm ? body : JSON.stringify(body),
    redirect: 'manual',
    headers: { ...(body && !isForm && { 'content-type': 'application/json' }), ...headers },
  });
  const text = await response.text();
  return { status: response.status, headers: response.headers, body: text && JSON.parse(text) };
}

export async function startApp(side, folder) {
  const [port, file] = [await freePort(), path.join(folder, `${side}.jsonl`)];
  let child;
  const app = {
    port,
    url: `http://127.0.0.1:${port}`,
    /** How many writes it has taken. */
    writes: () => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').length - 1 : 0),
    async start() {
      child = spawn(
        process.execPath,
        [path.join(EXAMPLE, side === 'source' ? 'old-app.mjs' : 'new-app.mjs'), String(port), file],
        { stdio: ['ignore', 'pipe', 'ignore'] },
      );
      await once(child.stdout, 'data');
    },
    stop: async () => void (child.kill('SIGKILL') && (await once(child, 'exit'))),
  };
  await app.start();
  return app;
}

const defined = (record) => JSON.parse(JSON.stringify(record));

/** Each application's people in the same terms, written without the mapping. */
export function peopleAt(side, origin, user?) {
  const headers =
    user && (side === 'source' ? { cookie: `theme=dark; login=${user}` } : { 'x-user': user });
  const call = (method, route, body?) => ask(origin, method, route, body, headers);
  const list = async (route) => {
    const { status, body } = await call('GET', route);
    if (status !== 200) throw new Error(`GET ${route}: ${status}`);
    return side === 'target'
      ? body
      : [...body.data, ...(body.more ? await list(`/contacts${body.more}`) : [])];
  };
  if (side === 'source') {
    const own = ({ email, name, phone, city, employer }) =>
      defined({ mail: email, full_name: name, tel: phone, town: city, firm_id: employer });
    return {
      all: async (email?) =>
        (await list(`/contacts${email ? `?mail=${email}` : ''}`)).map((each) => ({
          id: each.id,
          email: each.mail,
          name: each.full_name,
          phone: each.tel,
          city: each.town,
          employer: each.firm_id,
        })),
      create: (person) =>
        call('POST', '/contacts', own(person)).then((answer) => ({
          ...answer,
          id: answer.headers.get('location')?.split('/')[2],
        })),
      update: (id, changes) => call('POST', `/contacts/${id}`, new URLSearchParams(own(changes))),
      remove: (id) => call('DELETE', `/contacts/${id}`),
    };
  }
  const own = ({ email, name, phone, city, employer }) =>
    defined({ email, displayName: name, reach: { phone, city }, organisation: employer });
  return {
    all: async (email?) =>
      (await list(`/v2/customers${email ? `?email=${email}` : ''}`)).map((each) => ({
        id: each.id,
        email: each.email,
        name: each.displayName,
        ...each.reach,
        employer: each.organisation,
      })),
    create: (person) =>
      call('POST', '/v2/customers', own(person)).then((answer) => ({
        ...answer,
        id: answer.body.id,
      })),
    update: (id, changes) => call('PATCH', `/v2/customers/${id}`, own(changes)),
    remove: (id) => call('DELETE', `/v2/customers/${id}`),
  };
}
