// Times the log viewer on a 1 GB log, in Chromium. docs/troubleshooting.md gives the method.
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import path from 'node:path';
import { FAILURES, healthyLines } from '../support/foreign-logs.ts';
import { withApp } from '../support/standalone.ts';
import { scrolling } from './measure.ts';

const home = mkdtempSync(path.join(tmpdir(), 'crossdock-bench-'));
const file = path.join(home, 'error.log');
const row = (name, figure) => console.log(`| ${name} | ${figure} |`);

async function timed(name, work) {
  const started = performance.now();
  await work();
  row(name, `${((performance.now() - started) / 1000).toFixed(2)} s`);
}

function writeLog() {
  const block = `${healthyLines(100_000).join('\n')}\n`;
  const blocks = Math.ceil(1e9 / block.length);
  for (let index = 0; index < blocks; index++) appendFileSync(file, block);
  appendFileSync(file, `${FAILURES.firewall.join('\n')}\n`);
  return blocks * 100_000 + FAILURES.firewall.length;
}

try {
  const lines = writeLog();
  console.log(
    `${lines} lines. ${cpus().length} × ${cpus()[0].model}, Node ${process.version}.\n\n| Step | Result |\n| --- | --- |`,
  );
  await withApp(home, async (page, server) => {
    const box = page.getByRole('listbox');
    await page.getByRole('link', { name: 'Logs' }).click();
    await page.getByRole('button', { name: 'Open a log file…' }).click();
    await page.getByLabel('File', { exact: true }).fill(file);
    await timed('Whole log read and explained', async () => {
      await timed('First lines on screen', async () => {
        await page.keyboard.press('Enter');
        await box.getByText('/0.jpg').waitFor();
      });
      row('Frame time while it is read, median and 99th percentile', await scrolling(box));
      await page.getByText(`${lines.toLocaleString('en')} lines`, { exact: true }).waitFor();
    });
    row('Frame time afterwards', await scrolling(box));
    await timed('"Next problem", at the far end', async () => {
      await page.getByRole('button', { name: 'Next problem' }).click();
      await box.getByText('StorageException').waitFor();
    });
    await timed('Search through all of it', async () => {
      await page.getByLabel('Search').fill('connection refused');
      await page.getByText('2 lines', { exact: true }).waitFor();
    });
    if (process.platform === 'linux')
      row(
        "The engine's peak memory",
        `${Math.round(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`))[1] / 1024)} MiB`,
      );
  });
} finally {
  rmSync(home, { recursive: true, force: true });
}
