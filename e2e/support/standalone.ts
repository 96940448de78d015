// For scripts that run outside the test runner.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { promisify } from 'node:util';
import { chromium } from 'playwright-core';
import { findChromium, MINIO, NO_METADATA_SERVICE, QUIET_CHROMIUM, ROOT } from './servers.ts';

const CLI = path.join(ROOT, 'dist/node/crossdock.cjs');

export const environmentOf = (home) => ({
  PATH: process.env.PATH,
  HOME: home,
  CROSSDOCK_HOME: home,
  AWS_ACCESS_KEY_ID: MINIO.accessKeyId,
  AWS_SECRET_ACCESS_KEY: MINIO.secretAccessKey,
  ...NO_METADATA_SERVICE,
});

/** Resolves to the command's JSON, and rejects unless it succeeds. */
export async function crossdock(home, ...args) {
  const { stdout } = await promisify(execFile)(process.execPath, [CLI, ...args, '--json'], {
    env: environmentOf(home),
  });
  return JSON.parse(stdout);
}

export async function withApp(home, use) {
  const server = spawn(process.execPath, [CLI, 'serve', '--no-open'], {
    env: environmentOf(home),
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const printed = once(server.stdout, 'data');
  let browser;
  try {
    browser = await chromium.launch({ executablePath: findChromium(), args: QUIET_CHROMIUM });
    const page = await browser.newPage({ viewport: { width: 1024, height: 700 } });
    page.setDefaultTimeout(300_000);
    await page.goto(/http:\S+/.exec(await printed)[0]);
    await use(page, server);
  } finally {
    await browser?.close();
    if (server.kill()) await once(server, 'exit');
  }
}
