import { finding, type Finding } from '../../../../shared/findings.ts';
import type { Entry } from '../../staging/entry.ts';
import type { Found } from '../../targets/files/tree.ts';
import type { Inventory } from '../../transfer/inventory.ts';

export const REPAIR =
  'Repair staging from the source with "crossdock verify NAME --repair", then ingest again.';

export const nounFor = (type: string): string => (type === 'symlink' ? 'link' : type);

export function notOurs(
  { path, type }: Found,
  recorded: Entry | undefined,
  undoing: boolean,
): Finding {
  const remedy = undoing
    ? 'Copy it elsewhere if it is needed, then undo with --overwrite. An undo cannot itself be undone.'
    : undefined;
  return finding(
    'target-changed',
    recorded
      ? `${path} has been changed at the target since the last ingestion, and was left alone.`
      : `${path} is at the target as a ${nounFor(type)} that Crossdock did not put there, and was left alone.`,
    { remedy },
  );
}

export function folderInTheWay(path: string): Finding {
  return finding(
    'target-changed',
    `${path} is a folder at the target, and is not empty, so no file can take its place.`,
    {
      remedy:
        'Ingest with --delete if Crossdock put its contents there, or else with --wipe, or empty it by hand.',
    },
  );
}

export function missingFromStaging(
  path: string,
  { name }: { name: string },
  inventory: Inventory,
): Finding {
  return inventory.sizeOf(name) === undefined
    ? finding('missing-blob', `${path} was not written: its blob ${name} is not in staging.`, {
        remedy: REPAIR,
      })
    : finding(
        'corrupt-blob',
        `${path} was not written: its blob ${name} has the wrong size in staging.`,
        { remedy: REPAIR },
      );
}
