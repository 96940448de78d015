import * as z from 'zod';
import { blobShape, nodePathShape } from './node.ts';

/** An item as a target holds it, or should. See docs/staging-format.md. */
export const entryShape = z.object({
  type: z.enum(['file', 'folder', 'symlink']),
  blob: blobShape.optional(),
  /** A link's text. */
  target: z.string().optional(),
  attributes: z.record(z.string(), z.string()),
  /** Its path in the source. */
  source: nodePathShape.optional(),
  /** For a file that is made from a repository, the node that it comes from. */
  node: nodePathShape.optional(),
  /** Whether Crossdock wrote it or found it already right. An item that is not the set's has none. */
  origin: z.enum(['put', 'found']).optional(),
});

export type Entry = z.infer<typeof entryShape>;
export type EntryAttributes = Entry['attributes'];
