import { finding } from '../../../shared/findings.ts';
import type { Run } from '../runs/run.ts';
import type { ContentNode } from '../staging/node.ts';
import { withScratch } from '../state/database.ts';
import type { BlobStore } from '../stores/blob-store.ts';
import { NameRegister } from '../stores/name-register.ts';
import { probeStore } from '../stores/probe.ts';
import { warnOfExpiry } from '../transfer/expiry.ts';

/** Proves that a store works, and lists those of `nodes` whose names it could not hold apart. */
export async function testConnection(
  store: BlobStore,
  nodes: AsyncIterable<ContentNode[]> | undefined,
  run: Run,
): Promise<void> {
  const rules = await probeStore(store, run.signal);
  run.log.info(rules, 'Wrote, listed, read and deleted a probe');
  warnOfExpiry(run, [store]);
  const quirks = [
    rules.ignoresCase && 'ignores case',
    rules.ignoresUnicodeForm && 'takes composed and decomposed accents for the same',
    rules.windowsNames && 'refuses the names that Windows does',
  ].filter(Boolean);
  if (quirks.length > 0)
    run.report(finding('name-rules', `${store.label} ${quirks.join(', and ')}.`));
  if (!nodes) return;
  await withScratch(async (scratch) => {
    const names = new NameRegister(scratch, store, rules);
    for await (const chunk of nodes) {
      for (const objection of chunk.flatMap(({ path }) => names.claim(path) ?? []))
        run.report(objection);
    }
  });
}
