// node old-app.mjs [PORT] [FILE]. Flat records with counted ids, whole replacements and forms. It knows no repeats.
import { collection, save, serve } from './service.mjs';

const PAGE = 200;
const BLANK = {
  contacts: {
    mail: null,
    full_name: null,
    tel: null,
    town: null,
    firm_id: null,
    state: 'A',
    fax: null,
  },
  firms: { title: null },
};

serve(({ method, url, fields }) => {
  const [, name, id] = /^\/(contacts|firms)(?:\/(\d+))?\/?$/.exec(url.pathname) ?? [];
  const [all, query] = [collection(name), Object.fromEntries(url.searchParams)];
  if (!name || (id && !all.has(id))) return [404, { error: 'Not found' }];
  if (method === 'GET' && id) return [200, { data: all.get(id) }];
  if (method === 'GET') {
    const data = [...all.values()]
      .filter((each) => each.id > (query.after ?? 0) && (!query.mail || each.mail === query.mail))
      .slice(0, PAGE);
    return [200, { data, more: data.length === PAGE ? `?after=${data.at(-1).id}` : null }];
  }
  if (method === 'DELETE' && id) return (save([name, id, null]), [204]);
  if (method !== 'POST' && !(method === 'PUT' && id)) return [405, { error: 'Not allowed' }];

  const last = collection('counters').get(name) ?? 0;
  const base = method === 'POST' && id ? all.get(id) : BLANK[name];
  const values = Object.keys(BLANK[name]).map((key) => [
    key,
    key in fields ? fields[key] : base[key],
  ]);
  const record = {
    ...Object.fromEntries(values),
    id: Number(id ?? last + 1),
    changed: new Date().toISOString(),
  };
  if (record.firm_id) record.firm_id = Number(record.firm_id);
  if (record.firm_id && !collection('firms').has(String(record.firm_id)))
    return [422, { error: 'No such firm' }];
  save([name, String(record.id), record], ['counters', name, Math.max(last, record.id)]);
  return id ? [200, { data: record }] : [201, {}, { location: `/${name}/${record.id}` }];
});
