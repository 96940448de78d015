import { escapeHtml } from './markup.ts';

const VERBATIM = /\{(code|noformat)(?::[^}\n]{0,200})?\}(.*?)(?:\{\1\}|$)/gs;
const INLINE =
  /\[([^[\]\n]{1,2000})\]|!([^\s!|][^!|\n]{0,500}\.\w{2,5})(?:\|[^!\n]{0,200})?!|(?<!\w)([*_])(\S[^*_\n]{0,2000})\3(?!\w)/g;
const attribute = (name: string, value: string | undefined): string =>
  value ? ` ${name}="${escapeHtml(value)}"` : '';

function resourceOf(target: string): { resource: string; anchor?: string } {
  if (/^(?:[a-z]+:\/\/|mailto:)/i.test(target))
    return { resource: `<ri:url${attribute('ri:value', target)}/>` };
  if (target.startsWith('~') && !target.includes(':'))
    return { resource: `<ri:user${attribute('ri:username', target.slice(1))}/>` };
  const [, space, title = '', mark, rest] =
    /^(?:(~?[\w.@-]+):)?([^^#]*)(?:([\^#])(.*))?$/s.exec(target) ?? [];
  const key = attribute('ri:space-key', space);
  const page = title
    ? `<ri:page${key}${attribute('ri:content-title', title)}/>`
    : key && `<ri:space${key}/>`;
  return mark === '^'
    ? { resource: `<ri:attachment${attribute('ri:filename', rest)}>${page}</ri:attachment>` }
    : { resource: page, anchor: rest };
}

function inline(text: string): string {
  let [storage, end] = ['', 0];
  for (const match of text.matchAll(INLINE)) {
    const [whole, linked, picture, emphasis, emphasised = ''] = match as (string | undefined)[];
    storage += escapeHtml(text.slice(end, match.index));
    end = match.index + (whole?.length ?? 0);
    if (linked !== undefined) {
      const [first = '', second] = linked.split('|');
      const { resource, anchor } = resourceOf((second ?? first).trim());
      const label = second === undefined ? '' : `<ac:link-body>${escapeHtml(first)}</ac:link-body>`;
      storage += `<ac:link${attribute('ac:anchor', anchor)}>${resource}${label}</ac:link>`;
    } else if (picture !== undefined)
      storage += `<ac:image>${resourceOf(/\^|:\/\//.test(picture) ? picture : `^${picture}`).resource}</ac:image>`;
    else
      storage += emphasis === '*' ? `<b>${inline(emphasised)}</b>` : `<i>${inline(emphasised)}</i>`;
  }
  return storage + escapeHtml(text.slice(end));
}

/** A line's element, and the one that has to be around it. */
function blockOf(line: string): [around: string, storage: string] {
  const [, level, heading = ''] = /^h([1-6])\.(.*)/.exec(line) ?? [];
  if (level) return ['', `<h${level}>${inline(heading)}</h${level}>`];
  const [, bullets, item = ''] = /^([*#-]+) (.*)/.exec(line) ?? [];
  if (bullets) return [bullets.endsWith('#') ? 'ol' : 'ul', `<li>${inline(item)}</li>`];
  if (!line.startsWith('|')) return ['', line === '' ? '' : `<p>${inline(line)}</p>`];
  const cells = [...line.matchAll(/(\|\|?)((?:\[[^\]]{0,2000}\]|[^|])+)/g)].map(
    ([, bars, cell = '']) =>
      bars === '||' ? `<th>${inline(cell)}</th>` : `<td>${inline(cell)}</td>`,
  );
  return ['table', `<tr>${cells.join('')}</tr>`];
}

function blocks(text: string): string {
  let [storage, open] = ['', ''];
  for (const line of [...text.split('\n'), '']) {
    const [around, block] = blockOf(line.trim());
    if (around !== open) storage += (open && `</${open}>`) + (around && `<${around}>`);
    open = around;
    storage += block;
  }
  return storage;
}

/** Wiki markup, which Confluence stored before 4.0, as storage format. Macros stay as their text. */
export function wikiAsStorage(text: string): string {
  let [storage, end] = ['', 0];
  for (const { 0: whole, 2: verbatim = '', index } of text.matchAll(VERBATIM)) {
    storage += `${blocks(text.slice(end, index))}<pre>${escapeHtml(verbatim)}</pre>`;
    end = index + whole.length;
  }
  return storage + blocks(text.slice(end));
}
