import { EventEmitter } from 'node:events';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { _electron } from 'playwright-core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { proxyFromPac, runDesktop } from '../../electron/shell/desktop.ts';
import { writeTree } from '../support/content.ts';
import { until } from '../support/crossdock.ts';
import { ROOT } from '../support/servers.ts';
import { programs } from '../support/stores.ts';
import { tempFolder } from '../support/temp.ts';

const WORKER = pathToFileURL(path.join(ROOT, 'dist/node/worker.js'));

/** Records what the shell asks of Electron. The engine thread behind it is the real one. */
function standInRuntime({ firstInstance = true, pickedFolder = '' } = {}) {
  const windows = [];
  const runtime = {
    app: Object.assign(new EventEmitter(), {
      requestSingleInstanceLock: () => firstInstance,
      whenReady: async () => undefined,
      quit: vi.fn(),
      exit: vi.fn(),
    }),
    protocol: { registerSchemesAsPrivileged: vi.fn(), handle: vi.fn() },
    dialog: { showOpenDialog: async () => ({ filePaths: [pickedFolder] }), showErrorBox: vi.fn() },
    session: {
      defaultSession: { setPermissionRequestHandler: vi.fn(), resolveProxy: async () => 'DIRECT' },
    },
    BrowserWindow: class {
      webContents = Object.assign(new EventEmitter(), { setWindowOpenHandler: vi.fn() });
      loadURL = vi.fn();
      show = vi.fn();
      constructor(options) {
        windows.push(Object.assign(this, { options }));
      }
    },
  };
  return { runtime, windows };
}

test('the shell serves the page and a real extraction through its own scheme', async () => {
  vi.stubEnv('CROSSDOCK_HOME', tempFolder());
  const source = writeTree(tempFolder(), { a: 'a' });
  const { runtime, windows } = standInRuntime({ pickedFolder: source });
  await runDesktop(runtime, WORKER);
  const [[, handle]] = runtime.protocol.handle.mock.calls;
  const [[address]] = windows[0].loadURL.mock.calls;
  const call = async (name, input = {}) =>
    (
      await handle(
        new Request(`${address}api/${name}`, { method: 'POST', body: JSON.stringify(input) }),
      )
    ).json();

  const page = await (await handle(new Request(address))).text();
  const script = await handle(new Request(new URL(/src="([^"]+)"/.exec(page)[1], address)));
  expect(script.headers.get('content-type')).toContain('javascript');
  expect((await handle(new Request('crossdock://other/'))).status).toBe(404);

  await call('sets.create', {
    name: 'site',
    source: (await call('host.pickFolder')).folder,
    staging: tempFolder(),
  });
  const started = await call('sets.extract', { name: 'site', overwriteStaging: false });
  await until(async () => (await call('runs.show', started)).status !== 'running');
  expect(await call('runs.show', started)).toMatchObject({
    status: 'complete',
    blobs: { copied: 1 },
  });

  expect(windows[0].options.webPreferences).toEqual({
    sandbox: true,
    contextIsolation: true,
    nodeIntegration: false,
  });
  const preventDefault = vi.fn();
  for (const url of [`${address}#/new-set`, 'https://elsewhere.example/crossdock://app/'])
    windows[0].webContents.emit('will-navigate', { url, preventDefault });
  expect(preventDefault).toHaveBeenCalledOnce();

  runtime.app.emit('will-quit', { preventDefault });
  await until(() => runtime.app.exit.mock.calls.length > 0);
});

test('a second instance quits before it opens anything', async () => {
  const { runtime, windows } = standInRuntime({ firstInstance: false });
  await runDesktop(runtime, WORKER);
  expect(runtime.app.quit).toHaveBeenCalledOnce();
  expect(windows).toEqual([]);
});

test('a state folder that cannot be used is explained in a dialog', async () => {
  vi.stubEnv(
    'CROSSDOCK_HOME',
    writeTree(tempFolder(), { 'state.db': 'not a database, but long enough to be taken for one' }),
  );
  const { runtime } = standInRuntime();
  await runDesktop(runtime, WORKER);
  expect(runtime.dialog.showErrorBox).toHaveBeenCalledWith(
    expect.any(String),
    expect.stringContaining('state.db'),
  );
});

test.each([
  ['DIRECT', undefined],
  ['PROXY gate:3128; DIRECT', 'http://gate:3128'],
  ['HTTPS gate:443', 'https://gate:443'],
])('the system proxy %s is %s', (answer, proxy) => {
  expect(proxyFromPac(answer)).toBe(proxy);
});

test('Electron itself shows the app', async ({ skip }) => {
  skip(!programs.hasElectron, 'the Electron runtime has not been downloaded');
  const app = await _electron.launch({
    args: [ROOT],
    env: { ...process.env, CROSSDOCK_HOME: tempFolder() },
  });
  onTestFinished(() => app.close());
  const window = await app.firstWindow();
  await window.getByText('No migration sets yet').waitFor();
  expect(await window.evaluate(() => typeof process)).toBe('undefined');
});
