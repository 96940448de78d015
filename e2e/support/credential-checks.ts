import { expect } from 'vitest';
import { blob, blobs, writeTree } from './content.ts';
import { newStore, selfNamed } from './stores.ts';
import { tempFolder } from './temp.ts';

export async function expectCopy(admin, to, location = to.location, all = blobs(2)) {
  const from = await newStore('folder');
  await from.putAll(all);
  await admin.ok('precopy', from.location, location);
  expect(await to.hashes()).toEqual(selfNamed(all));
}

export async function expectRefusal(admin, location, code) {
  const report = await admin.json(
    'precopy',
    writeTree(tempFolder(), { [blob(1).name]: blob(1).bytes }),
    location,
  );
  expect(report).toMatchObject({ exit: 1, status: 'failed' });
  expect(report.findings[0].code).toBe(code);
  return report;
}
