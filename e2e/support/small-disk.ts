import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { onTestFinished } from 'vitest';
import { tempFolder } from './temp.ts';

/** A volume of its own that can really fill, until the test ends. Undefined where only root may mount one. */
export function smallDisk() {
  const root = tempFolder();
  if (spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=384m', 'tmpfs', root]).status !== 0)
    return undefined;
  onTestFinished(() => void execFileSync('umount', ['--lazy', root]));
  const filler = path.join(root, 'filler');
  return {
    folder: () => mkdtempSync(path.join(root, 'store-')),
    fillBut(bytes) {
      const { bavail, bsize } = statfsSync(root);
      writeFileSync(filler, Buffer.alloc(Math.max(0, bavail * bsize - bytes)));
    },
    free: () => rmSync(filler),
  };
}
