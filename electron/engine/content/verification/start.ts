import { invalidInput } from '../../../../shared/findings.ts';
import type { RequestFor } from '../../../../shared/requests.ts';
import { startRun, type RunHandle } from '../../runs/run.ts';
import { inSession, type Services } from '../../services.ts';
import { sourceKind } from '../../sources/kinds.ts';
import type { Location } from '../../stores/location.ts';
import { StoreError } from '../../stores/store-error.ts';
import { openTree } from '../../targets/kinds.ts';
import { openSetStore, optionalTarget, requireSource } from '../set-stores.ts';
import { rateOf } from '../start-runs.ts';
import { verify } from './verify.ts';

export function startVerification(services: Services, input: RequestFor<'verify'>): RunHandle {
  const set = services.sets.get(input.name);
  const target = optionalTarget(services, set, input);
  const { deep = false, repair = false, exact = false, source: withSource = true } = input;
  if (repair && !withSource)
    throw invalidInput('A repair copies from the source.', 'Leave out --no-source or --repair.');
  const bytesASecond = rateOf(input);
  const title = `Verification of ${set.name}${target ? ` in ${target.location.label}` : ''}`;
  return startRun(services, { kind: 'verify', title, set: set.name }, (run) =>
    inSession(services, { observer: run, bytesASecond }, async (session) => {
      const location = services.sets.unseal(set.source);
      if (withSource) await requireSourceInReach(location);
      const store = withSource ? await openSetStore(services, session, set, 'source') : undefined;
      const sides = {
        source: store && {
          store,
          reader: sourceKind(set.kind).open(location, store),
          scope: set.scope,
        },
        staging: await openSetStore(services, session, set, 'staging'),
        target: target && {
          ...target,
          tree: await openTree(target.location, set.id, session, run),
        },
      };
      await verify(
        { setId: set.id, ...sides, deep, repair, exact, bytesASecond },
        run,
        services.state,
      );
    }),
  );
}

async function requireSourceInReach(location: Location): Promise<void> {
  await requireSource(location).catch((error: unknown) => {
    const remedy = 'Mount the source, or compare only staging and the target with --no-source.';
    throw error instanceof StoreError
      ? new StoreError(error.kind, error.message, { remedy })
      : error;
  });
}
