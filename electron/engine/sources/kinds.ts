import { invalidInput } from '../../../shared/findings.ts';
import type { Location } from '../stores/location.ts';
import { filesKind } from './files/files-kind.ts';
import type { SourceKind } from './source.ts';

/** Detection takes the first that matches, so `files`, which matches anything, stays last. */
const kinds = new Map<string, SourceKind>([['files', filesKind]]);

export function sourceKind(name: string): SourceKind {
  const kind = kinds.get(name);
  if (kind) return kind;
  throw invalidInput(
    `This Crossdock cannot read a source of kind "${name}".`,
    `Its kinds are: ${[...kinds.keys()].join(', ')}.`,
    'kind',
  );
}

export function detectKind(location: Location): string {
  return [...kinds].find(([, kind]) => kind.detects(location))?.[0] ?? 'files';
}
