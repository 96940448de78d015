import * as z from 'zod';
import type { SetView } from './sets.ts';

const text = z.string().max(8192).default('');
const list = z.array(z.string().max(8192)).max(1000);

/** A wizard as far as it has got. Every field has a default, so a draft outlives a release that adds one. */
export const draftSchema = z.object({
  id: z.string().regex(/^[\w-]{1,64}$/),
  wizard: z.enum(['migration', 'precopy', 'top-up', 'ingestion']),
  step: text,
  name: text,
  /** Whether the set of that name has been saved. */
  saved: z.boolean().default(false),
  /** The answers that were changed since the set was last saved. The set itself has the rest. */
  edited: list.default([]),
  source: text,
  paths: list.default(['/']),
  exclude: text,
  staging: text,
  target: text,
  map: text,
  mode: z.enum(['merge', 'delete', 'wipe']).default('merge'),
  overwrite: z.boolean().default(false),
  deep: z.boolean().default(true),
  withSource: z.boolean().default(true),
  layout: z.enum(['flat', 'oak-file', 'oak-cloud']).default('flat'),
  serverSide: z.boolean().default(true),
  frozen: z.boolean().default(false),
  /** The latest run of each step. */
  runs: z.record(z.string().max(64), z.string().max(64)).default({}),
});
export type Draft = z.infer<typeof draftSchema>;

export const draftOfSet = (set: SetView): Partial<Draft> => ({
  name: set.name,
  saved: true,
  source: set.sourceVia ?? set.source,
  paths: set.paths,
  exclude: set.exclude.join('\n'),
  staging: set.stagingVia ?? set.staging,
});
