import { invalidInput } from '../../../../shared/findings.ts';
import { startRun, type RunHandle } from '../../runs/run.ts';
import { inSession, type Services } from '../../services.ts';
import { parseMappings } from '../../targets/files/mappings.ts';
import { openTree, requireTargetKind } from '../../targets/kinds.ts';
import { openSetStore, targetOf } from '../set-stores.ts';
import { rateOf, type TransferOptions } from '../start-runs.ts';
import { ingest } from './ingest.ts';
import type { IngestionFlags } from './policies.ts';

export interface IngestionInput extends TransferOptions, IngestionFlags {
  name: string;
  target: string;
  as?: string;
  /** As typed, like "/content=/site". Left out, the target keeps the mappings that it had. */
  map?: string[];
  undo?: 'last' | 'earlier';
  dryRun?: boolean;
  deep?: boolean;
  maxDeletions: number;
}

/** Whoever calls this has had any deletions confirmed. */
export function startIngestion(services: Services, input: IngestionInput): RunHandle {
  const set = services.sets.get(input.name);
  requireTargetKind(input.as);
  const location = targetOf(services, set, input.target);
  const { undo, dryRun = false } = input;
  if (undo && (input.delete || input.wipe || input.map)) {
    throw invalidInput(
      'An undo puts back what was there, so it takes no --delete, --wipe or --map.',
      'Leave them out.',
    );
  }
  const settings = {
    ...input,
    setId: set.id,
    location,
    dryRun,
    mappings: input.map && parseMappings(input.map),
    deep: input.deep ?? false,
    allowServerSide: input.serverSide ?? false,
    bytesASecond: rateOf(input),
  };
  const title = `${undo ? 'Undo of the ingestion' : 'Ingestion'} of ${set.name} into ${location.label}`;
  return startRun(
    services,
    { kind: undo ? 'undo' : 'ingest', title, set: set.name, dryRun },
    (run) =>
      inSession(
        services,
        { observer: run, bytesASecond: settings.bytesASecond },
        async (session) => {
          const stores = {
            staging: await openSetStore(services, session, set, 'staging'),
            control: await openSetStore(services, session, set, 'control'),
            tree: await openTree(location, set.id, session, run),
          };
          await ingest({ ...settings, ...stores }, run, services.state);
        },
      ),
  );
}
