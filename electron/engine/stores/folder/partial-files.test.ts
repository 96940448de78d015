import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { PartialFiles } from './partial-files.ts';

test('a write outlasts others that tidy the same folder', { timeout: 120_000 }, async () => {
  const root = mkdtempSync(path.join(tmpdir(), 'crossdock-test-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const writer = async (who) => {
    for (let round = 0; round < 500; round++) {
      const partials = new PartialFiles(root);
      const name = await partials.create(Buffer.alloc(0));
      await partials.publish(name, path.join(root, `${who}-${round}`), false);
      await partials.tidy(Date.now());
    }
  };
  await Promise.all(['a', 'b', 'c'].map(writer));
  expect(readdirSync(root).filter((name) => /^[abc]-/.test(name))).toHaveLength(1500);
});
