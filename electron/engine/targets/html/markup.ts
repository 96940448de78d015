import { Parser } from 'htmlparser2';

export interface Tag {
  name: string;
  attributes: Partial<Record<string, string>>;
  children: Markup[];
}
export type Markup = Tag | string;

/** Editors reach about 50, with tables in macros in layouts. */
const DEEPEST = 300;

export const escapeHtml = (text: string): string =>
  text.replace(/[&<>"']/g, (character) => `&#${String(character.charCodeAt(0))};`);

class TooDeep extends Error {}

/** Reads storage format, which has undeclared prefixes and HTML's entities. Undefined if it nests too deep. */
export function parseMarkup(text: string): Markup[] | undefined {
  const top: Markup[] = [];
  const open = [top];
  const parser = new Parser(
    {
      onopentag(name, attributes) {
        if (open.length > DEEPEST) throw new TooDeep();
        const children: Markup[] = [];
        open.at(-1)?.push({ name, attributes, children });
        open.push(children);
      },
      ontext: (piece) => open.at(-1)?.push(piece),
      onclosetag: () => open.pop(),
    },
    { recognizeCDATA: true, recognizeSelfClosing: true },
  );
  try {
    parser.end(text);
    return top;
  } catch (error) {
    if (error instanceof TooDeep) return undefined;
    throw error;
  }
}

export const textIn = (markup: Markup | undefined): string =>
  typeof markup === 'string' ? markup : (markup?.children.map(textIn).join('') ?? '');

export const tagsIn = (tag: Tag | undefined): Tag[] =>
  tag?.children.filter((child) => typeof child !== 'string') ?? [];

export const childOf = (tag: Tag | undefined, ...names: string[]): Tag | undefined =>
  tagsIn(tag).find(({ name }) => names.includes(name));
