import { finding } from '../../../shared/findings.ts';
import type { Run } from '../runs/run.ts';
import type { ContentNode } from '../staging/node.ts';
import { openScratch } from '../state/database.ts';
import type { BlobStore } from '../stores/blob-store.ts';
import { windowsRefusal } from '../stores/folder/windows-names.ts';
import { probeStore, type NameRules } from '../stores/probe.ts';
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
  if (nodes) await reportUnfitNames(store, rules, nodes, run);
}

async function reportUnfitNames(
  store: BlobStore,
  rules: NameRules,
  nodes: AsyncIterable<ContentNode[]>,
  run: Run,
): Promise<void> {
  const scratch = openScratch();
  try {
    scratch.exec('CREATE TABLE names (folded TEXT PRIMARY KEY, path TEXT) WITHOUT ROWID');
    const claim = scratch
      .prepare<[string, string], string>(
        'INSERT INTO names VALUES (?, ?) ON CONFLICT DO UPDATE SET path = path RETURNING path',
      )
      .pluck();
    for await (const chunk of nodes) {
      for (const { path } of chunk.filter((node) => node.path !== '/')) {
        const key = path.slice(1);
        const reason = store.refusal(key) ?? (rules.windowsNames ? windowsRefusal(key) : undefined);
        const composed = rules.ignoresUnicodeForm ? path.normalize('NFC') : path;
        const holder =
          claim.get(rules.ignoresCase ? composed.toLowerCase() : composed, path) ?? path;
        if (reason)
          run.report(
            finding('name-refused', `${store.label} cannot hold ${path}: ${reason}.`, { path }),
          );
        if (holder !== path)
          run.report(
            finding('name-clash', `${path} and ${holder} would be one name in ${store.label}.`, {
              path,
            }),
          );
      }
    }
  } finally {
    scratch.close();
  }
}
