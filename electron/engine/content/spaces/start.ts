import { invalidInput } from '../../../../shared/findings.ts';
import type { RequestFor } from '../../../../shared/requests.ts';
import { startRun, type RunHandle } from '../../runs/run.ts';
import { inSession, type Services } from '../../services.ts';
import type { MigrationSet } from '../../state/set-store.ts';
import type { Location } from '../../stores/location.ts';
import type { Preview } from '../ingestion/consent.ts';
import { openSetStore } from '../set-stores.ts';
import { rateOf } from '../start-runs.ts';

type Input = RequestFor<'ingest'> & { location: Location; previewed: Preview | undefined };

export function startSpaceExports(services: Services, set: MigrationSet, input: Input): RunHandle {
  if (input.undo)
    throw invalidInput(
      'Crossdock does not import spaces, so it cannot undo that.',
      'Delete the space in Confluence, and its zip from the target.',
      'undo',
    );
  if (input.wipe)
    throw invalidInput(
      'Each zip holds its whole space, so there is nothing to wipe.',
      'Use --delete and --overwrite.',
      'wipe',
    );
  const { location, dryRun = false } = input;
  const title = `Ingestion of ${set.name} into ${location.label}, as space exports`;
  return startRun(services, { kind: 'ingest', title, set: set.name, dryRun }, (run) =>
    inSession(services, { observer: run, bytesASecond: rateOf(input) }, async (session) => {
      const job = {
        ...input,
        set,
        dryRun,
        staging: await openSetStore(services, session, set, 'staging'),
        control: await openSetStore(services, session, set, 'control'),
        target: await session.open(location, 'target'),
      };
      await (await import('./write-spaces.ts')).writeSpaces(job, run);
    }),
  );
}
