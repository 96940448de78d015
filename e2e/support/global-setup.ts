import { existsSync } from 'node:fs';
import path from 'node:path';
import { findChromium, findProgram, ROOT, startAzurite, startMinio } from './servers.ts';

/** Starts the servers that all suites share, and says what has to be skipped for want of a program. */
export default async function setup(project) {
  const chromium = findChromium();
  const hasMinio = findProgram('minio') !== undefined;
  const lacking = [
    !hasMinio &&
      'the S3 tests in "content" and "faults": minio is not on the PATH, and no micromamba, mamba or conda could fetch it',
    !chromium && 'the browser tests in "ui": Chromium or Chrome is not installed',
    !findProgram('rclone') &&
      'the bucket round trip in "content": rclone is not on the PATH, and could not be fetched',
    !findProgram('openssl') && 'the TLS tests in "faults": openssl is not installed',
  ].filter(Boolean);
  if (lacking.length > 0 && process.env.CI === 'true')
    throw new Error(`CI may not skip ${lacking.join('; nor ')}.`);
  const hasElectron = existsSync(path.join(ROOT, 'node_modules/electron/path.txt'));
  if (!hasElectron) lacking.push('the Electron test in "ui": its runtime has not been downloaded');

  const [minio, azurite] = await Promise.all([hasMinio ? startMinio() : undefined, startAzurite()]);
  project.provide('programs', { minio: minio?.port, azurite: azurite.port, chromium, hasElectron });
  return async () => {
    await Promise.all([minio?.stop(), azurite.stop()]);
    for (const reason of lacking) console.warn(`Skipped ${reason}.`);
  };
}
