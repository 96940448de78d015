import type { Row, Value } from '../shape.ts';

const ESCAPED: Record<string, string> = { '\\': '\\\\', '\t': '\\t', '\n': '\\n', '\r': '\\r' };
const UNESCAPED: Partial<Record<string, string>> = {
  b: '\b',
  f: '\f',
  n: '\n',
  r: '\r',
  t: '\t',
  v: '\v',
};
const SPECIAL = /[\\\t\n\r]/;
const NEWLINE = 10;

function encoded(value: Value): string {
  if (value === null) return '\\N';
  return SPECIAL.test(value)
    ? value.replace(/[\\\t\n\r]/g, (each) => ESCAPED[each] ?? each)
    : value;
}

function decoded(field: string): Value {
  if (!field.includes('\\')) return field;
  return field === '\\N'
    ? null
    : field.replace(/\\(.)/gs, (_, each: string) => UNESCAPED[each] ?? each);
}

/** Writes the values at `places` in COPY's text format. */
export function copyTextOf(rows: Row[], places: number[]): string {
  let text = '';
  for (const row of rows) {
    let separator = '';
    for (const place of places) {
      text += separator + encoded(row[place] ?? null);
      separator = '\t';
    }
    text += '\n';
  }
  return text;
}

/** Reads what COPY TO writes, however it is cut into pieces. */
export async function* rowsOfCopyText(
  pieces: AsyncIterable<{ text: Buffer }>,
): AsyncGenerator<Row[]> {
  let unfinished: Buffer[] = [];
  for await (const { text: piece } of pieces) {
    const end = piece.lastIndexOf(NEWLINE);
    if (end < 0) {
      unfinished.push(piece);
      continue;
    }
    const lines = Buffer.concat([...unfinished, piece.subarray(0, end)])
      .toString()
      .split('\n');
    unfinished = [piece.subarray(end + 1)];
    yield lines.map((line) => line.split('\t').map(decoded));
  }
}
