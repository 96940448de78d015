import { finding, Problem } from '../../../../shared/findings.ts';
import { formatBytes } from '../../../../shared/wording.ts';
import { Semaphore } from '../../semaphore.ts';
import { BLOBS } from '../../staging/container.ts';
import type { Blob } from '../../staging/node.ts';
import type { Receipt } from '../../staging/package-records.ts';
import { keyOf } from '../../stores/layouts.ts';
import { unless } from '../../stores/store-error.ts';
import { contentOf } from '../../targets/oak/package-entries.ts';
import type { PlannedPackage } from '../../targets/oak/package-plan.ts';
import { writeZip } from '../../targets/zip.ts';
import { referredBy } from '../../targets/oak/references.ts';
import { checkFor, CorruptBlob } from '../../transfer/blob-names.ts';
import { copyConfirmed } from '../../transfer/confirmed-copy.ts';
import { createCopier } from '../../transfer/copier.ts';
import { runQueueOver } from '../../transfer/pack-order.ts';
import { runQueue } from '../../transfer/work-queue.ts';
import { REPAIR } from '../ingestion/objections.ts';
import { layoutOf, type Shipment } from './shipment.ts';

/** Each holds some 30 MiB, and keeps one thread busy. */
const PACKAGES_AT_ONCE = 4;

/** A package that lacked a binary could not be installed, so corruption in staging ends the run. */
function asProblem(error: unknown): never {
  throw error instanceof CorruptBlob
    ? new Problem(
        finding('corrupt-blob', `A blob is corrupt in staging. ${error.message}`, {
          remedy: REPAIR,
        }),
      )
    : error;
}

/** Copies the blobs that binary-less packages refer to, before any package appears. */
export async function fillDatastore(shipment: Shipment): Promise<void> {
  const { job, run, scratch, packable, plan, inventory, account } = shipment;
  if (!job.datastore) return;
  const { store: target, location } = job.datastore;
  const copier = createCopier({
    ...shipment,
    ...job,
    source: job.staging,
    target,
    keepAttributes: false,
    bandwidthLimited: job.bytesASecond !== undefined,
  });
  scratch.exec('CREATE TABLE referred (name TEXT PRIMARY KEY) WITHOUT ROWID');
  const refer = scratch.prepare('INSERT OR IGNORE INTO referred VALUES (?)');
  await runQueueOver<Blob>(
    job.staging,
    ({ name }) => BLOBS + name,
    scratch,
    run.progress.work,
    {
      produce: (add, signal) =>
        packable.forEach(
          ({ path, node }) => {
            for (const blob of node && plan.holds(path) ? referredBy(node) : [])
              if (refer.run(blob.name).changes > 0) add(blob, blob.size);
          },
          signal,
          `record ->> '$.node.blobs[0]' IS NOT NULL`,
        ),
      async consume(blob, advance, signal) {
        const { name, size } = blob;
        const key = keyOf(name, layoutOf(location));
        if ((await unless(['not-found'], target.stat(key, signal)))?.size === size) {
          account.blob({ blob }, 'skipped');
          return;
        }
        const from = { key: BLOBS + name, size, version: inventory.versionOf(blob) ?? '' };
        account.copied(
          await copyConfirmed(copier, target, { from, name, key, advance }, signal).catch(
            asProblem,
          ),
        );
      },
    },
    run.signal,
  );
}

/** Resolves to their receipts, in install order. */
export async function writePackages(shipment: Shipment): Promise<Receipt[]> {
  const { job, run, scratch, plan, account } = shipment;
  const turns = new Semaphore(PACKAGES_AT_ONCE);
  const receipts: Receipt[] = [];
  const total = (account.result.packages = { count: 0, bytes: 0 });
  await runQueue<[number, PlannedPackage]>(
    scratch,
    run.progress.work,
    {
      produce(add) {
        for (const entry of plan.packages.entries()) add(entry, entry[1].bytes);
        return Promise.resolve();
      },
      consume: ([index, planned], advance, signal) =>
        turns.holding(1, async () => {
          signal.throwIfAborted();
          const { name, size, sha256 } = await writeOnce(
            shipment,
            index,
            planned,
            advance,
            signal,
          ).catch(asProblem);
          receipts[index] = { name, size, sha256 };
          total.count++;
          total.bytes += size;
          if (size > job.limit)
            run.report(
              finding(
                'package-oversized',
                `${name} has ${formatBytes(size)}, as ${plan.unitsOf(planned)[0]?.path ?? ''} cannot be split.`,
              ),
            );
        }),
    },
    run.signal,
  );
  return receipts;
}

async function writeOnce(
  { job, run, records, plan, planId, number, packable, account }: Shipment,
  index: number,
  planned: PlannedPackage,
  advance: (bytes: number) => void,
  signal: AbortSignal,
): Promise<Receipt> {
  const { name, bytes } = planned;
  const earlier = await records.written(number, name, signal);
  if (
    earlier?.plan === planId &&
    (await unless(['not-found'], job.target.stat(name, signal)))?.version === earlier.stamp
  )
    return earlier;

  const description = `${job.set.name}: delivery ${String(number)}, package ${String(index + 1)} of ${String(plan.packages.length)}.`;
  const label = { description, after: plan.packages[index - 1] };
  const content = contentOf(planned, plan.unitsOf(planned), label, {
    packable,
    key: job.datastore?.key,
  });
  const { version: stamp, ...written } = await writeZip(
    content,
    { ...job, key: name, bytes, advance },
    signal,
  );
  for (const { blob } of content.binaries)
    account.copied({ ...blob, route: 'streamed', check: checkFor(blob.name) });
  await records.noteWritten(number, { name, ...written, plan: planId, stamp }, signal);
  run.log.info({ package: name, ...written }, 'Wrote a package');
  return { name, ...written };
}
