import * as z from 'zod';
import type { Finding } from './findings.ts';
import type { RunReport, RunSummary } from './runs.ts';
import { setInputSchema, type SetView } from './sets.ts';

const nothing = z.object({});
const named = z.object({ name: z.string() });
const ofRun = z.object({ run: z.string() });

/**
 * All that the renderer can ask of the engine. Each is `POST /api/<name>` with a JSON body and a
 * finite JSON answer. Long work returns a run's id, to be polled.
 */
export const inputs = {
  'host.abilities': nothing,
  'host.pickFolder': nothing,
  'sets.list': nothing,
  'sets.create': setInputSchema,
  'sets.extract': named.extend({ overwriteStaging: z.boolean() }),
  'runs.list': z.object({ set: z.string() }),
  'runs.show': ofRun,
  'runs.stop': ofRun,
} satisfies Record<keyof Outputs, z.ZodType>;

export interface Outputs {
  'host.abilities': { pickFolder: boolean };
  'host.pickFolder': { folder: string | null };
  'sets.list': { sets: SetView[] };
  'sets.create': { set: SetView; findings: Finding[] };
  'sets.extract': { run: string };
  'runs.list': { runs: RunSummary[] };
  'runs.show': RunReport;
  'runs.stop': { run: string };
}

export type Procedure = keyof Outputs;
export type Input<Name extends Procedure> = z.infer<(typeof inputs)[Name]>;

/** The body of every answer that is not a 200. */
export interface Failure {
  error: Finding;
  /** The input at fault, where there is one. */
  field?: string;
}
