import { _electron } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/servers.ts';
import { programs } from '../support/stores.ts';
import { tempFolder } from '../support/temp.ts';
import { walkThroughSample } from '../support/walkthrough.ts';

test('Electron itself migrates the sample', async ({ skip }) => {
  skip(!programs.hasElectron, 'the Electron runtime has not been downloaded');
  const env = { ...process.env, CROSSDOCK_HOME: tempFolder() };
  const app = await _electron.launch({ args: [ROOT], env });
  onTestFinished(() => app.close());
  const window = await app.firstWindow();
  await walkThroughSample(window);
  expect(await window.evaluate(() => typeof process)).toBe('undefined');
});
