import type { TableShape } from '../shape.ts';
import type { Outline } from '../target/ledger.ts';

export const outlineOf = ({ identity, key, columns, derived }: TableShape): Outline => ({
  identity,
  key,
  columns: [
    ...columns.map(({ name, native, nullable }): [string, string] => [
      name,
      `${native}${nullable ? '' : ' NOT NULL'}`,
    ]),
    ...derived.map(({ name, expression }): [string, string] => [name, expression]),
  ],
});

/** Either the columns that were added with nothing in them, or why the rows no longer mean what they did. */
export function changeOf(
  before: Outline,
  table: TableShape,
): { added: string[] } | { unsafe: string } {
  const now = outlineOf(table);
  const [old, current] = [new Map(before.columns), new Map(now.columns)];
  const changed = before.columns.find(([name, form]) => current.get(name) !== form)?.[0];
  const added = [...current.keys()].filter((name) => !old.has(name));
  const filled = added.find(
    (name) => !table.columns.some((each) => each.name === name && each.nullable && !each.prefilled),
  );
  if (before.identity !== now.identity) return { unsafe: 'Another table has taken its name' };
  if (changed !== undefined)
    return {
      unsafe: `Its column ${changed} was ${current.has(changed) ? 'changed' : 'dropped or renamed'}`,
    };
  if (filled !== undefined)
    return { unsafe: `Its new column ${filled} has values that the log does not show` };
  if (before.key.join('\0') !== now.key.join('\0')) return { unsafe: 'Its key has changed' };
  return { added };
}
