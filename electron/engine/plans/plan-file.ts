import { readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { parse, stringify } from 'yaml';
import * as z from 'zod';
import { finding, invalidInput, Problem } from '../../../shared/findings.ts';
import {
  PLAN_FILE_VERSION,
  planSchema,
  type PlanDefinition,
} from '../../../shared/plan-definition.ts';
import { parseFolderLocation } from '../stores/folder/folder-location.ts';
import { localPath } from '../stores/parse-location.ts';
import { MIB } from '../units.ts';
import { writeWhole } from '../write-whole.ts';
import { relocated } from './resolve.ts';

const LARGEST = 4 * MIB;
const REMEDY = 'Correct the file. "crossdock plan export" writes one to start from.';

export function parsePlan(text: string, label: string): PlanDefinition {
  const refuse = (cause: string, remedy = REMEDY): Problem =>
    invalidInput(`${label} ${cause}`, remedy, 'file');
  if (/[\0\ufffd]/.test(text)) throw refuse('is not UTF-8 text.', 'Save it as UTF-8.');
  let document: unknown;
  try {
    // YAML counts a lone CR as a line end, and the parser does not.
    const lines = text.replace(/\r\n?/g, '\n');
    document = parse(lines, { schema: 'failsafe', maxAliasCount: 100, logLevel: 'error' });
  } catch (error) {
    // The rest of the message quotes the file, which may hold a secret by mistake.
    throw refuse(`is not YAML or JSON: ${(error as Error).message.replace(/:?\n.*/s, '')}.`);
  }
  const { version, ...rest } = z.looseObject({}).safeParse(document).data ?? {};
  if (Number(version) > PLAN_FILE_VERSION)
    throw new Problem(
      finding(
        'format-too-new',
        `${label} has version ${String(version)}, and this Crossdock reads up to ${String(PLAN_FILE_VERSION)}.`,
      ),
    );
  if (Number(version) !== PLAN_FILE_VERSION)
    throw refuse(`is no plan: it lacks the line "version: ${String(PLAN_FILE_VERSION)}".`);
  return checkedPlan(rest, label);
}

export function checkedPlan(given: unknown, label: string): PlanDefinition {
  const { data, error } = planSchema.safeParse(given);
  if (data) return data;
  const causes = error.issues.slice(0, 5).map(({ message, path: at }) => {
    const place = at
      .map((part) => (typeof part === 'number' ? String(part + 1) : String(part)))
      .join(' ');
    return `${message.replace(/^Invalid input: (.*), received undefined$/, 'It is missing')}${place && ` (${place})`}`;
  });
  throw invalidInput(
    `${label} cannot be used: ${causes.join('; ')}.`,
    REMEDY,
    String(error.issues[0]?.path[0] ?? 'file'),
  );
}

/** A relative path in it starts from the file's own folder, so it means the same in every checkout. */
export function readPlanFile(typed: string): PlanDefinition {
  const file = localPath(typed, 'file');
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw invalidInput(`${file} is not a file.`, 'Check its spelling.', 'file');
  if (stats.size > LARGEST) throw invalidInput(`${file} is over 4 MiB.`, 'Split the plan.', 'file');
  return relocated(parsePlan(new TextDecoder().decode(readFileSync(file)), file), (text) =>
    parseFolderLocation(text) && !/^(?:~|file:)/i.test(text)
      ? path.resolve(path.dirname(file), text)
      : text,
  );
}

export const planText = (definition: PlanDefinition): string =>
  stringify(
    { version: PLAN_FILE_VERSION, ...definition },
    { lineWidth: 0, aliasDuplicateObjects: false },
  );

/** Resolves to the file's full path. */
export async function writePlanFile(definition: PlanDefinition, typed: string): Promise<string> {
  const file = localPath(typed, 'file');
  if (!/\.ya?ml$/i.test(file))
    throw invalidInput(`${file} is not named as YAML.`, 'End its name in .yaml.', 'file');
  await writeWhole(file, 'Choose a folder that can be written.', (output) =>
    pipeline([planText(definition)], output),
  );
  return file;
}
