import type { Located } from '../../sources/repository.ts';
import type { FileSource } from '../../sources/source.ts';
import { hashAll } from '../../transfer/hasher.ts';
import type { Extraction } from '../staged-nodes.ts';
import {
  enumerate,
  hashJobsFor,
  repairCopiers,
  type Comparison,
  type VerificationJob,
  type Workspace,
} from './comparison.ts';
import { judge } from './judge.ts';
import { listSides } from './list-sides.ts';

export async function compareFiles(
  job: VerificationJob,
  from: FileSource | undefined,
  extraction: Extraction,
  workspace: Workspace,
): Promise<Comparison> {
  const { deep, repair } = job;
  const { run } = workspace;
  // What the exclusions leave out is listed too, so that the report accounts for it.
  const everything = { paths: job.scope.paths, excludes: () => false };
  const sides = await listSides(
    job,
    from && ((signal) => from.reader.scan(everything, signal)),
    extraction,
    workspace,
  );
  const { source, staged, blobs, selector } = sides;

  run.enter('reading');
  const jobs = [
    from &&
      source?.hashJob(from.store, ({ path, node, content }) => {
        const earlier = staged.at(path);
        return (
          earlier?.blobs[0]?.size === content?.size &&
          selector.selects(path) &&
          (deep || earlier?.fingerprint !== node?.fingerprint)
        );
      }),
    ...hashJobsFor(job, sides),
  ];
  await hashAll(jobs, workspace);

  let repaired = 0;
  if (repair && from) {
    run.enter('copying');
    const contentAt = (path: string): Promise<Located | undefined> => {
      const object = source?.at(path)?.content;
      return Promise.resolve(object && { store: from.store, object });
    };
    repaired = await blobs.repair(contentAt, repairCopiers(job, workspace), run);
  }
  return {
    ...(await enumerate(sides, workspace)),
    judge: (path) => judge(sides, path),
    blobs,
    repaired,
  };
}
