import { invalidInput } from '../../../shared/findings.ts';
import type { Run } from '../runs/run.ts';
import type { Location } from '../stores/location.ts';
import type { StoreSession } from '../stores/store-session.ts';
import { bucketTree } from './files/bucket-tree.ts';
import { openFolderTree } from './files/folder-tree.ts';
import type { Tree } from './files/tree.ts';

const KINDS = ['files'];

export function requireTargetKind(typed = 'files'): void {
  if (KINDS.includes(typed.trim().toLowerCase())) return;
  throw invalidInput(
    `This Crossdock cannot ingest as "${typed}".`,
    `Its kinds are: ${KINDS.join(', ')}.`,
    'as',
  );
}

export async function openTree(
  location: Location,
  setId: string,
  session: StoreSession,
  run: Pick<Run, 'notice'>,
): Promise<Tree> {
  return location.folder === undefined
    ? bucketTree(await session.open(location, 'target'))
    : openFolderTree(location, setId, session, (found) => {
        run.notice(found);
      });
}
