import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { launchBrowser, review } from '../support/browser.ts';
import { blobs, writeTree } from '../support/content.ts';
import { machine, machineWithSet } from '../support/crossdock.ts';
import { faultProxy } from '../support/fault-proxy.ts';
import { served } from '../support/served.ts';

import { newStore, programs, selfNamed } from '../support/stores.ts';
import { tempFolder } from '../support/temp.ts';

describe.skipIf(!programs.chromium).each(['light', 'dark'])('the %s window', (colorScheme) => {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  async function open(admin?) {
    const app = await served(admin);
    const context = await browser.newContext({
      colorScheme,
      reducedMotion: 'reduce',
      viewport: { width: 1024, height: 700 },
    });
    const page = await context.newPage();
    page.setDefaultTimeout(60_000);
    const errors = [];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on(
      'console',
      (message) => /Content Security Policy/.test(message.text()) && errors.push(message.text()),
    );
    onTestFinished(async () => {
      await context.close();
      expect(errors).toEqual([]);
    });
    await page.goto(app.url.href);
    return {
      ...app,
      page,
      click: (name) =>
        page.getByRole('button', { name }).or(page.getByRole('link', { name })).first().click(),
      status: (text) =>
        page.getByRole('status', { name: 'Status' }).getByText(text, { exact: true }).waitFor(),
      count: (section, name) =>
        page.getByRole('region', { name: section }).locator(`dt:text-is("${name}") + dd`),
      review: (screen) => review(page, `${screen}-${colorScheme}`),
    };
  }

  test('creates a set, extracts it, and shows the run as it goes', async () => {
    const all = blobs(30, 50_000);
    const source = writeTree(tempFolder(), {
      ...Object.fromEntries(all.map(({ bytes }, index) => [`docs/${index}`, bytes])),
      'docs/x.tmp': 'x',
    });
    const staging = await newStore('azure');
    const proxy = await faultProxy(staging.port);
    const gate = Promise.withResolvers();
    let uploads = 0;
    proxy.rule = ({ url, method }) =>
      method === 'PUT' && url.includes('/blobs/') && ++uploads > 12 ? gate.promise : undefined;
    const { page, click, status, count, review } = await open();
    const answers = [];
    page.on('response', (response) => answers.push(response.text().catch(() => '')));

    await page.getByText('No migration sets yet').waitFor();
    await review('empty');
    await click('New migration set');
    const name = '<b>Site</b> / 100% & more';
    await page.getByLabel('Name').fill(name);
    await page.getByLabel('Source').fill(source);
    await page.getByLabel('Staging container').fill(staging.via(proxy.port));
    await page.getByLabel('Paths').fill('/Docs\n');
    await page.getByLabel('Exclusions').fill('*.tmp');
    await click('Create set');
    await page.getByText('There is "/docs"').waitFor();
    expect(await page.getByLabel('Paths').getAttribute('aria-invalid')).toBe('true');
    await review('new-set');
    await page.getByLabel('Paths').fill('/docs');
    await page.getByLabel('Name').press('Enter');

    await page.getByRole('heading', { name }).waitFor();
    await click('Extract…');
    expect(
      await page.getByRole('switch', { name: 'Overwrite staging container' }).isChecked(),
    ).toBe(false);
    await review('extract-dialog');
    await click('Start extraction');
    await status('running');
    await count('Blobs', 'copied').getByText('12').waitFor();
    await review('running');
    gate.resolve();
    await status('complete');
    expect(await count('Nodes', 'added').textContent()).toBe('32');
    expect(await staging.hashes('blobs/')).toEqual(selfNamed(all));
    await review('complete');
    expect((await Promise.all(answers)).join()).not.toContain(
      staging.sas.split('sig=')[1].slice(0, 20),
    );

    await page.reload();
    await click(name);
    await page.getByRole('cell', { name: 'complete' }).waitFor();
    await review('set');
    await click('Migration sets');
    await page.getByRole('columnheader', { name: 'Last run' }).waitFor();
    await review('list');
  });

  test('explains a changed set, which the overwrite toggle then extracts', async () => {
    const admin = await machineWithSet(
      writeTree(tempFolder(), { 'a/1': '1', 'b/2': '2' }),
      tempFolder(),
      '--path',
      '/a',
    );
    await admin.ok('extract', 'site');
    await admin.ok('set', 'edit', 'site', '--path', '/b');
    const { page, click, status, review } = await open(admin);
    await click('Extract…');
    await click('Start extraction');
    await status('failed');
    await page.getByRole('alert').getByText('set-changed').waitFor();
    await review('failed');

    await click('site');
    await click('Extract…');
    await page.getByRole('switch').press('Space');
    await click('Start extraction');
    await status('complete');
    expect(Object.keys(await admin.ls('site'))).toEqual(['/', '/b', '/b/2']);
  });

  test("shows each kind of the command line's runs with its own figures", async () => {
    const admin = machine();
    await admin.ok('demo');
    const { page, click, count, review } = await open(admin);
    for (const [work, section, name, value] of [
      ['Check', 'Files', 'duplicated', '3'],
      ['Ingestion', 'Items', 'added', '221'],
      ['Verification', 'Items', 'verified', '221'],
    ]) {
      await click('demo');
      await page.getByRole('row', { name: work }).getByRole('link').click();
      expect(await count(section, name).textContent()).toBe(value);
      await review(work.toLowerCase());
    }
  });

  test('stops a run that the command line started, and says when the server has gone', async () => {
    const admin = await machineWithSet(
      writeTree(tempFolder(), { slow: blobs(1, 5_000_000)[0].bytes }),
      tempFolder(),
    );
    const { page, click, status, server } = await open(admin);
    const run = admin.start('extract', 'site', '--bandwidth', '10kB/s', '--json');
    await click('Watch run');
    await click('Stop');
    await status('stopped');
    expect((await run.report()).status).toBe('stopped');

    await click('Migration sets');
    server.child.kill('SIGTERM');
    await page.getByText('Crossdock is no longer running.').waitFor();
  });
});
