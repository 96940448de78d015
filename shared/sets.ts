import * as z from 'zod';
import type { RunSummary } from './runs.ts';

const MAX_TEXT = 8192;
const MAX_LIST = 1000;
const text = z.string().max(MAX_TEXT, `A value may have at most ${String(MAX_TEXT)} characters.`);
const list = z
  .array(text)
  .max(MAX_LIST, `A set may have at most ${String(MAX_LIST)} paths and as many exclusions.`);

/** A set as the admin typed it. The engine normalises and validates it. */
export const setInputSchema = z.object({
  name: text,
  source: text,
  staging: text,
  kind: text.optional(),
  datastore: text.optional(),
  paths: list.optional(),
  exclude: list.optional(),
  includeVersions: z.boolean().optional(),
});
export type SetInput = z.infer<typeof setInputSchema>;

/** Which of a source's nodes belong to a set. */
export interface Scope {
  paths: string[];
  exclude: string[];
  includeVersions: boolean;
}

/** A set as it may be shown: its locations are labels, which hold no secret. */
export interface SetView extends Scope {
  name: string;
  id: string;
  kind: string;
  source: string;
  staging: string;
  datastore: string | null;
  lastRun: RunSummary | null;
}
