import { EventEmitter } from 'node:events';
import { existsSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { proxyFromPac } from '../../electron/shell/desktop-host.ts';
import { runDesktop } from '../../electron/shell/desktop.ts';
import { randomBytes, writeTree } from '../support/content.ts';
import { machine, until } from '../support/crossdock.ts';
import { ROOT } from '../support/servers.ts';
import { tempFolder } from '../support/temp.ts';

const WORKER = pathToFileURL(path.join(ROOT, 'dist/node/worker.js'));

/** Records what the shell asks of Electron. The engine thread behind it is the real one. */
function standInRuntime({ firstInstance = true, pickedFolder = '', keyring = 'v11' } = {}) {
  const [windows, notifications] = [[], []];
  const runtime = {
    app: Object.assign(new EventEmitter(), {
      requestSingleInstanceLock: () => firstInstance,
      whenReady: async () => undefined,
      ...{ enableSandbox: vi.fn(), setAppUserModelId: vi.fn(), quit: vi.fn(), exit: vi.fn() },
    }),
    protocol: { registerSchemesAsPrivileged: vi.fn(), handle: vi.fn() },
    dialog: {
      showOpenDialog: async () => ({ filePaths: [pickedFolder] }),
      showErrorBox: vi.fn(),
      showMessageBox: vi.fn(),
    },
    session: {
      defaultSession: { setPermissionRequestHandler: vi.fn(), resolveProxy: async () => 'DIRECT' },
    },
    shell: { openPath: vi.fn(async () => ''), showItemInFolder: vi.fn() },
    safeStorage: {
      isAsyncEncryptionAvailable: async () => true,
      encryptStringAsync: async (text) =>
        Buffer.concat([Buffer.from(keyring), Buffer.from(text).reverse()]),
      decryptStringAsync: async (bytes) => ({ result: bytes.subarray(3).reverse().toString() }),
    },
    powerSaveBlocker: { start: vi.fn(() => 0), stop: vi.fn() },
    Menu: { buildFromTemplate: (template) => template, setApplicationMenu: vi.fn() },
    Notification: class extends EventEmitter {
      static isSupported = () => true;
      constructor(options) {
        super();
        this.show = () => notifications.push(Object.assign(this, options));
      }
    },
    BrowserWindow: class extends EventEmitter {
      webContents = Object.assign(new EventEmitter(), { setWindowOpenHandler: vi.fn() });
      loadURL = vi.fn(async () => undefined);
      setProgressBar = vi.fn();
      destroy = vi.fn();
      show = vi.fn();
      focus = vi.fn();
      isMinimized = () => false;
      constructor(options) {
        super();
        windows.push(Object.assign(this, { options }));
      }
    },
  };
  return { runtime, windows, notifications };
}

async function desktop(home = tempFolder(), options = {}) {
  vi.stubEnv('CROSSDOCK_HOME', home);
  const { runtime, windows, notifications } = standInRuntime(options);
  await runDesktop(runtime, WORKER);
  const [[, handle]] = runtime.protocol.handle.mock.calls;
  const [[address]] = windows[0].loadURL.mock.calls;
  const call = async (name, input = {}) =>
    (
      await handle(
        new Request(`${address}api/${name}`, { method: 'POST', body: JSON.stringify(input) }),
      )
    ).json();
  async function quit() {
    windows[0].emit('closed');
    runtime.app.emit('will-quit', { preventDefault: vi.fn() });
    await until(() => runtime.app.exit.mock.calls.length > 0);
  }
  onTestFinished(quit);
  async function slowRun() {
    await call('sets.create', {
      name: 'site',
      source: writeTree(tempFolder(), { a: randomBytes(1, 5e6) }),
      staging: tempFolder(),
    });
    return call('runs.start', { kind: 'extract', name: 'site', bandwidth: '10kB/s' });
  }
  return { ...runtime, window: windows[0], notifications, handle, address, call, quit, slowRun };
}

test('the shell serves the page through its own scheme, to a sandboxed window that stays on it', async () => {
  const { app, window, handle, address, call, shell } = await desktop(tempFolder(), {
    pickedFolder: '/picked',
  });
  const page = await handle(new Request(address));
  expect(page.headers.get('content-security-policy')).toContain("default-src 'none'");
  const script = await handle(
    new Request(new URL(/src="([^"]+)"/.exec(await page.text())[1], address)),
  );
  expect(script.headers.get('content-type')).toContain('javascript');
  expect((await handle(new Request('crossdock://other/'))).status).toBe(404);
  expect(await call('host.pickFolder')).toEqual({ folder: '/picked' });

  expect(app.enableSandbox).toHaveBeenCalledOnce();
  expect(window.options.webPreferences).toEqual({
    sandbox: true,
    contextIsolation: true,
    nodeIntegration: false,
  });
  const preventDefault = vi.fn();
  for (const url of [`${address}#/logs`, 'https://elsewhere.example/crossdock://app/'])
    window.webContents.emit('will-navigate', { url, preventDefault });
  expect(preventDefault).toHaveBeenCalledOnce();

  const file = path.join(tempFolder(), 'bundle.zip');
  expect(await call('host.openFile', { file })).toMatchObject({ error: { code: 'invalid-input' } });
  await call('bundle.write', { file, maskPaths: false, maskHosts: false });
  await call('host.openFile', { file });
  expect(shell.showItemInFolder.mock.calls).toEqual([[file]]);
});

test('a menu item leads to its page', async () => {
  const { Menu, window, address } = await desktop();
  const items = Menu.setApplicationMenu.mock.calls[0][0].flatMap(({ submenu }) => submenu ?? []);
  items.find(({ label }) => label === 'New migration…').click();
  expect(window.loadURL).toHaveBeenLastCalledWith(`${address}#/start/migration`);
});

test('a run keeps the machine awake, fills the taskbar, and ends with a notification', async () => {
  const { call, slowRun, window, address, powerSaveBlocker, notifications } = await desktop();
  const taskbar = (mode) => until(() => window.setProgressBar.mock.lastCall?.[1].mode === mode);
  await taskbar('none');
  expect(powerSaveBlocker.start).not.toHaveBeenCalled();
  const { run } = await slowRun();
  await taskbar('normal');
  await call('runs.steer', { run, paused: true });
  await taskbar('paused');
  expect(powerSaveBlocker.stop).not.toHaveBeenCalled();
  await call('runs.steer', { run, paused: false, bandwidth: '' });
  await until(() => notifications.length > 0);
  expect(notifications).toMatchObject([
    { title: 'Run complete', body: expect.stringContaining('site') },
  ]);
  expect(powerSaveBlocker.start.mock.calls).toEqual([['prevent-app-suspension']]);
  expect(powerSaveBlocker.stop.mock.calls).toEqual([[0]]);
  notifications[0].emit('click');
  expect(window.loadURL).toHaveBeenLastCalledWith(`${address}#/runs/${run}`);
});

test('closing during a run asks first, and the run is then offered for resuming', async () => {
  const home = tempFolder();
  const { slowRun, window, dialog, quit } = await desktop(home);
  const { run } = await slowRun();
  for (const [asked, response] of [0, 1].entries()) {
    expect(window.destroy).not.toHaveBeenCalled();
    dialog.showMessageBox.mockResolvedValue({ response });
    window.emit('close', { preventDefault: vi.fn() });
    await until(() => dialog.showMessageBox.mock.settledResults[asked]?.type === 'fulfilled');
  }
  await until(() => window.destroy.mock.calls.length === 1);
  await quit();
  expect(await (await desktop(home)).call('runs.interrupted')).toMatchObject({ runs: [{ run }] });
});

const connection = {
  name: 'store',
  kind: 's3',
  signIn: 'keys',
  endpoint: 'http://127.0.0.1:9',
  accessKeyId: 'an-access-key',
  secretAccessKey: 'a-secret-key',
};

test('the keychain protects the secrets, and a passphrase shares them with the command line', async () => {
  const admin = machine();
  const first = await desktop(admin.state);
  await first.call('connections.save', { connection, edited: false });
  await first.quit();
  expect(existsSync(path.join(admin.state, 'secret.key'))).toBe(false);
  const add = ['connection', 'add', 'other', '--endpoint', connection.endpoint];
  expect(await admin.json(...add)).toMatchObject({ findings: [{ code: 'secrets-locked' }] });

  const { call } = await desktop(admin.state);
  expect(await call('secrets.status')).toMatchObject({ protection: ['keychain'], locked: false });
  await call('secrets.protect', { protection: 'passphrase', passphrase: 'a long passphrase' });
  await machine({ CROSSDOCK_HOME: admin.state, CROSSDOCK_PASSPHRASE: 'a long passphrase' }).ok(
    ...add,
  );
  const other = { ...connection, name: 'other', accessKeyId: '', secretAccessKey: '' };
  expect(await call('connections.save', { connection: other, edited: true })).toMatchObject({
    hasCredential: true,
  });
});

test.runIf(process.platform === 'linux')(
  'with no keyring, a key file is used and named',
  async () => {
    const { call } = await desktop(tempFolder(), { keyring: 'v10' });
    await call('connections.save', { connection, edited: false });
    const status = await call('secrets.status');
    expect(status).toMatchObject({ protection: ['key-file'], keychainAvailable: false });
    expect(existsSync(status.keyFile)).toBe(true);
  },
);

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
