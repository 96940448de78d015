import { finding, Problem } from '../../../../shared/findings.ts';
import { countOf } from '../../../../shared/wording.ts';
import type { Run } from '../../runs/run.ts';
import { currentOf, type Delivery } from '../../staging/package-records.ts';
import type { MigrationSet } from '../../state/set-store.ts';
import { listAll, type BlobStore } from '../../stores/blob-store.ts';
import type { PackagingJob } from './shipment.ts';

/** Half of the id's hash tells sets apart whose names read the same in ASCII. */
const prefixOf = ({ id }: MigrationSet): string => id.slice(0, -6);

/** Names sort in install order, across deliveries too. */
export const stemOf = (set: MigrationSet, delivery: number): string =>
  `${prefixOf(set)}-${String(delivery).padStart(4, '0')}`;

/** A set's packages that are at the target. */
export class TargetPackages {
  readonly #target: BlobStore;
  /** Those that no finished delivery accounts for. */
  readonly #strays: string[];

  private constructor(target: BlobStore, strays: string[]) {
    this.#target = target;
    this.#strays = strays;
  }

  /** Refuses packages that would be mistaken for the next ones, unless an interrupted run of its own left them. */
  static async survey(
    { target, set, overwrite }: PackagingJob,
    { deliveries, begun }: { deliveries: Delivery[]; begun: boolean },
    run: Run,
  ): Promise<TargetPackages> {
    const pattern = new RegExp(`^${prefixOf(set)}-\\d{4,}-\\d{5,}-[a-z]+\\.zip$`);
    const present = new Set<string>();
    for await (const entries of listAll(target, '', run.signal))
      for (const { key } of entries) if (pattern.test(key)) present.add(key);
    const namesIn = (some: Delivery[]): string[] =>
      some.flatMap(({ packages }) => packages.map(({ name }) => name));
    const gone = namesIn(currentOf(deliveries)).filter((name) => !present.has(name));
    if (gone.length > 0 && !overwrite)
      run.report(
        finding(
          'packages-gone',
          `${target.label} no longer has ${countOf(gone.length, 'earlier package')}, starting with ${gone[0] ?? ''}. New ones hold only what has changed since.`,
        ),
      );

    const known = new Set(namesIn(deliveries));
    const strays = [...present].filter((name) => !known.has(name));
    const next = stemOf(set, (deliveries.at(-1)?.number ?? 0) + 1);
    const foreign = strays.find((name) => !begun || !name.startsWith(next));
    if (foreign !== undefined)
      throw new Problem(
        finding(
          'target-changed',
          `${target.label} has packages of this set that staging has no record of, such as ${foreign}. Nothing was changed.`,
          {
            remedy:
              'Move them away, or choose another target. If another machine wrote them to a folder, top up from that machine.',
          },
        ),
      );
    return new TargetPackages(target, strays);
  }

  /** Removes what an interrupted run wrote under names that the new plan does not have. */
  async removeStale(planned: string[], signal: AbortSignal): Promise<void> {
    const kept = new Set(planned);
    for (const name of this.#strays) if (!kept.has(name)) await this.#target.remove(name, signal);
  }
}
