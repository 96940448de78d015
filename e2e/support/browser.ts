import path from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import { chromium } from 'playwright-core';
import { expect } from 'vitest';
import { QUIET_CHROMIUM, ROOT } from './servers.ts';
import { programs } from './stores.ts';

export const launchBrowser = () =>
  chromium.launch({ executablePath: programs.chromium, args: QUIET_CHROMIUM });

/** Checks accessibility, and leaves a picture for a person to look at. */
export async function review(page, screen, { fullPage = false } = {}) {
  await page.screenshot({
    path: path.join(ROOT, `test-results/${screen}.png`),
    animations: 'disabled',
    fullPage,
  });
  const { violations } = await new AxeBuilder({ page }).analyze();
  expect(
    violations.map(({ id, nodes }) => `${screen}: ${id} ${nodes.map((node) => node.html)}`),
  ).toEqual([]);
}
