import { XMLParser } from 'fast-xml-parser';
import * as z from 'zod';
import { notTheStore } from './objects.ts';
import type { HttpResponse } from './transport.ts';

const REPEATED = new Set([
  'Contents',
  'Part',
  'Upload',
  'Blob',
  'Block',
  'CommonPrefixes',
  'BlobPrefix',
  'Container',
]);

// Values stay exactly as sent, because a key may be "007" or start with a space.
const parser = new XMLParser({
  parseTagValue: false,
  trimValues: false,
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- it turns on "&#13;", and its successor is another package
  htmlEntities: true,
  ignoreAttributes: (name) => name !== 'Encoded',
  isArray: (name, path) => REPEATED.has(name) || String(path).endsWith('Buckets.Bucket'),
});

/** Returns undefined unless the body is XML of this shape. */
export function readXml<T>(body: Buffer, shape: z.ZodType<T>): T | undefined {
  const text = new TextDecoder().decode(body);
  // The parser would close open elements itself, and so take half a listing for a whole one.
  const root = /<([\w:]+)[\s/>]/.exec(text)?.[1] ?? '';
  if (!text.trimEnd().endsWith(`</${root}>`) && !/^(?:<\?[^>]*>)?\s*<[^>]*\/>\s*$/.test(text))
    return undefined;
  try {
    return shape.safeParse(parser.parse(text)).data;
  } catch {
    return undefined;
  }
}

/** An answer of any other shape came from something that is not the store, and proves nothing. */
export function expectXml<T>(response: HttpResponse, shape: z.ZodType<T>, label: string): T {
  const document = readXml(response.body, shape);
  if (document === undefined) throw notTheStore(response, label);
  return document;
}

/** An element with no children parses as text. */
export const orEmpty = <T extends z.ZodType>(shape: T): z.ZodType<z.output<T> | undefined> =>
  z.union([
    shape,
    z
      .string()
      .regex(/^\s*$/)
      .transform(() => undefined),
  ]);
