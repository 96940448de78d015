import * as z from 'zod';

/** Absolute, with no empty, "." or ".." part. The root is "/". */
export const isNodePath = (path: string): boolean =>
  path === '/' || (path.startsWith('/') && !/\/\.{0,2}(?:\/|$)/.test(path));

/** Values are text, so that no 64-bit number or nanosecond is rounded. */
const propertyShape = z.object({
  type: z.string(),
  value: z.union([z.string(), z.array(z.string())]),
});

export const blobShape = z.object({
  name: z.string().regex(/^[0-9a-f-]+$/),
  size: z.number().int().nonnegative(),
});

export const nodePathShape = z.string().refine(isNodePath);

export const nodeShape = z.object({
  path: nodePathShape,
  type: z.string(),
  state: z.string(),
  /** Stays the same when the node moves. */
  id: z.string().optional(),
  properties: z.record(z.string(), propertyShape),
  blobs: z.array(blobShape),
  /** The source's own mark of the state that was read. While it holds, the content is not read again. */
  fingerprint: z.string().optional(),
});

export type ContentNode = z.infer<typeof nodeShape>;
export type Properties = ContentNode['properties'];

/** From the root down, without the path itself. */
export function ancestorsOf(path: string): string[] {
  if (path === '/') return [];
  const ancestors = ['/'];
  for (let end = path.indexOf('/', 1); end !== -1; end = path.indexOf('/', end + 1)) {
    ancestors.push(path.slice(0, end));
  }
  return ancestors;
}

/** The root is its own parent. */
export const parentOf = (path: string): string => path.slice(0, path.lastIndexOf('/')) || '/';

/** Whether a path is `top`, or lies below it. */
export const isWithin = (path: string, top: string): boolean =>
  top === '/' || path === top || path.startsWith(`${top}/`);

/** Sorted, with none repeated or inside another, so that equal selections compare equal. */
export function minimalPaths(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !ancestorsOf(path).some((ancestor) => all.has(ancestor))).sort();
}

/** A property's value, if it is a single one. */
export function textOf({ properties }: ContentNode, name: string): string | undefined {
  const value = properties[name]?.value;
  return typeof value === 'string' ? value : undefined;
}
