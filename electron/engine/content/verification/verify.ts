import { finding } from '../../../../shared/findings.ts';
import { BUCKETS, ITEM_CHECKS, type VerificationResult } from '../../../../shared/results.ts';
import type { Scope } from '../../../../shared/sets.ts';
import { countOf } from '../../../../shared/wording.ts';
import type { Run } from '../../runs/run.ts';
import { selectorOf } from '../../sources/selection.ts';
import type { Source } from '../../sources/source.ts';
import type { ContentNode } from '../../staging/node.ts';
import { withScratch, type Db } from '../../state/database.ts';
import { PathTable } from '../../state/path-table.ts';
import type { BlobStore } from '../../stores/blob-store.ts';
import type { Found } from '../../targets/files/tree.ts';
import { together } from '../../together.ts';
import { createCopier } from '../../transfer/copier.ts';
import { hashAll, type HashJob } from '../../transfer/hasher.ts';
import { SourceListing } from '../source-listing.ts';
import { requireExtraction, type Extraction } from '../staged-nodes.ts';
import { viewTarget, type Target } from '../target-view.ts';
import { judge, judgeExtra, type Sides, type Verdict } from './judge.ts';
import { StagedBlobs } from './staged-blobs.ts';

export interface VerificationJob {
  setId: string;
  /** `scope` is the set's as it is now, which may differ from what was extracted. */
  source: { reader: Source; store: BlobStore; scope: Scope } | undefined;
  staging: BlobStore;
  target: Target | undefined;
  deep: boolean;
  repair: boolean;
  /** Whether an item that only the target has is a difference. */
  exact: boolean;
  bytesASecond: number | undefined;
}

interface Workspace {
  run: Run;
  state: Db;
  scratch: Db;
}

/** Puts every item of every side in one bucket. It writes only to staging, and only to repair it. */
export async function verify(job: VerificationJob, run: Run, state: Db): Promise<void> {
  const extraction = await requireExtraction(job.staging, job.setId, run.signal);
  await withScratch(async (scratch) => {
    const workspace = { run, state, scratch };
    run.enter('listing');
    const sides = await listSides(job, extraction, workspace);
    run.enter('reading');
    await hashAll(hashJobs(job, sides), workspace);
    const repaired = job.repair ? await repair(job, sides, workspace) : 0;
    run.enter('comparing');
    run.progress.verification = {
      source: job.source?.store.label ?? null,
      staging: job.staging.label,
      target: job.target?.tree.label ?? null,
      extractedAt: extraction.manifest.createdAt,
      deep: job.deep,
      ...(await account(sides, job.exact, workspace)),
      repaired,
    };
    if (!job.source && !extraction.manifest.complete) {
      const message =
        'The last extraction could not read all of the source, and the source was not compared.';
      run.report(finding('staging-incomplete', message, { severity: 'error' }));
    }
  });
}

async function listSides(
  job: VerificationJob,
  { manifest, nodes }: Extraction,
  workspace: Workspace,
): Promise<Sides> {
  const { run, scratch } = workspace;
  const { source, staging, target } = job;
  const sides: Sides = {
    selector: selectorOf(source?.scope ?? manifest.set),
    source: source && new SourceListing(scratch),
    staged: new PathTable<ContentNode>(scratch, 'staged'),
    blobs: new StagedBlobs(scratch, staging),
    target: undefined,
  };
  await together(
    [
      async (stop) => {
        // What the exclusions leave out is listed too, so that the report accounts for it.
        const scan = source?.reader.scan(
          { paths: source.scope.paths, excludes: () => false },
          stop,
        );
        if (scan) await sides.source?.load(scan, run.progress.work);
      },
      (stop) => sides.blobs.list(stop),
      async (stop) => {
        await sides.staged.absorb(nodes, (node) => {
          sides.staged.put(node);
          sides.blobs.neededBy(node);
        });
        const set = {
          id: job.setId,
          scopes: { staged: manifest.set, current: source?.scope ?? manifest.set },
          nodes: sides.staged.pages(),
          staging,
        };
        if (target) sides.target = await viewTarget(target, set, workspace, stop);
      },
    ],
    run.signal,
  );
  return sides;
}

/** Without `deep`, only a file of the right size that is not as Crossdock left it is read. */
function hashJobs(
  { source: from, deep, repair: repairs }: VerificationJob,
  sides: Sides,
): HashJob[] {
  const { source, staged, blobs, target, selector } = sides;
  return [
    from &&
      source?.hashJob(from.store, ({ path, node, content }) => {
        const earlier = staged.at(path);
        return (
          earlier?.blobs[0]?.size === content?.size &&
          selector.selects(path) &&
          (deep || earlier?.fingerprint !== node?.fingerprint)
        );
      }),
    deep || repairs ? blobs.hashJob() : undefined,
    target?.survey.hashJob((file) => {
      const blob = target.placement.wanted.at(file.path)?.entry?.blob;
      if (blob?.size !== file.size) return false;
      return deep || (target.ingested && target.ledger.vouchFor(file) !== blob.name);
    }),
  ].flatMap((each) => each ?? []);
}

async function repair(
  job: VerificationJob,
  { source, blobs }: Sides,
  { run, state }: Workspace,
): Promise<number> {
  if (!job.source) return 0;
  run.enter('copying');
  const copier = createCopier({
    source: job.source.store,
    target: job.staging,
    state,
    run,
    allowServerSide: false,
    keepAttributes: false,
    bandwidthLimited: job.bytesASecond !== undefined,
  });
  return blobs.repair((path) => source?.at(path)?.content, copier, run);
}

type Totals = Pick<VerificationResult, 'total' | 'buckets' | 'checkedBy'>;

async function account(sides: Sides, exact: boolean, { run, scratch }: Workspace): Promise<Totals> {
  const { signal } = run;
  const { items, extras } = await enumerate(sides, scratch, signal);
  const totals = {
    total: items.count() + extras.count(),
    buckets: Object.fromEntries(BUCKETS.map((bucket) => [bucket, { count: 0, bytes: 0 }])),
    checkedBy: Object.fromEntries(ITEM_CHECKS.map((check) => [check, 0])),
  } as Totals;
  const drift = { count: 0, first: '' };
  const record = ({ item, faults, drifted }: Verdict): void => {
    totals.buckets[item.bucket].count++;
    totals.buckets[item.bucket].bytes += item.size;
    if (item.bucket === 'verified') totals.checkedBy[item.checkedBy]++;
    run.item(item);
    for (const fault of faults) if (fault.finding) run.report(fault.finding);
    if (!drifted) return;
    if (drift.count++ === 0) drift.first = item.path;
    run.log.info({ path: item.path }, 'Its time, mode or headers differ');
  };
  await items.forEach(({ path }) => {
    record(judge(sides, path));
  }, signal);
  await extras.forEach((found) => {
    record(judgeExtra(found, exact));
  }, signal);

  const { blobs } = run.progress;
  await sides.blobs.forEach((_, { is }) => {
    if (is === 'missing') blobs.missing++;
    if (is === 'wrong-size' || is === 'corrupt') blobs.corrupt++;
    if (is === 'unreadable') blobs.failed++;
  }, signal);
  if (drift.count > 0) {
    const message = `The time, mode or headers differ for ${countOf(drift.count, 'item')}, starting with ${drift.first}. The log names them.`;
    run.report(finding('attributes-differ', message, { path: drift.first }));
  }
  return totals;
}

/** Every path of the source or staging, and all in the set's part of the target that none of them explains. */
async function enumerate(
  { source, staged, target }: Sides,
  scratch: Db,
  signal: AbortSignal,
): Promise<{ items: PathTable<{ path: string }>; extras: PathTable<Found> }> {
  const items = new PathTable<{ path: string }>(scratch, 'items');
  const explained = new PathTable<{ path: string }>(scratch, 'explained');
  const extras = new PathTable<Found>(scratch, 'extras');
  const add = ({ path }: { path: string }): void => {
    items.put({ path });
    if (target) explained.put({ path: target.placement.targetPathOf(path) });
  };
  await staged.forEach(add, signal);
  await source?.forEach((listed) => {
    if (!staged.at(listed.path)) add(listed);
  }, signal);
  await target?.survey.found.forEach((found) => {
    const { path } = found;
    const { placement, ledger } = target;
    // An earlier mapping may have put it where the set no longer reaches.
    const { origin, source: from } = ledger.at(path) ?? {};
    const leftOver = origin === 'put' && from !== undefined && placement.selects(from);
    if (!explained.at(path) && !placement.wanted.at(path) && (leftOver || placement.covers(path)))
      extras.put(found);
  }, signal);
  return { items, extras };
}
