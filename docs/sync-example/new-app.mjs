// node new-app.mjs [PORT] [FILE]. Nested records with UUIDs, partial updates and idempotency keys.
import { randomUUID } from 'node:crypto';
import { collection, save, serve } from './service.mjs';

const BLANK = {
  customers: {
    email: null,
    displayName: null,
    reach: { phone: null, city: null },
    organisation: null,
    isActive: true,
  },
  organisations: { legalName: null },
};
const KEYS = { customers: ['email', 'email'], organisations: ['name', 'legalName'] };

serve(({ method, url, headers, fields }) => {
  const [, name, id] = /^\/v2\/(customers|organisations)(?:\/([\w-]+))?$/.exec(url.pathname) ?? [];
  const all = collection(name);
  if (!name || (id && !all.has(id))) return [404, { message: 'Not found' }];
  if (method === 'GET' && id) return [200, all.get(id)];
  if (method === 'GET') {
    const wanted = url.searchParams.get(KEYS[name][0]);
    return [
      200,
      [...all.values()].filter((each) => wanted === null || each[KEYS[name][1]] === wanted),
    ];
  }
  if (method === 'DELETE' && id) return (save([name, id, null]), [204]);
  if (method !== (id ? 'PATCH' : 'POST')) return [405, { message: 'Not allowed' }];

  const key = id ? undefined : headers['idempotency-key'];
  if (collection('answers').has(key)) return [201, collection('answers').get(key)];
  const base = id ? all.get(id) : BLANK[name];
  const record = {
    ...base,
    ...fields,
    ...(base.reach && { reach: { ...base.reach, ...fields.reach } }),
    id: id ?? randomUUID(),
  };
  if (record.displayName?.length > 40)
    return [422, { message: 'displayName is over 40 characters' }];
  if (record.organisation && !collection('organisations').has(record.organisation))
    return [422, { message: 'No such organisation' }];
  save([name, record.id, record], ...(key ? [['answers', key, record]] : []));
  return [id ? 200 : 201, record];
});
