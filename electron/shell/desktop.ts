import type * as Electron from 'electron';
import { startEngineThread, type EngineThread } from '../api/engine-thread.ts';
import { explain } from '../engine/runs/explain.ts';
import { watchActivity, type Ask } from './activity.ts';
import { desktopHost } from './desktop-host.ts';
import { menuTemplate } from './menu.ts';

export type Runtime = Pick<
  typeof Electron,
  | 'app'
  | 'BrowserWindow'
  | 'dialog'
  | 'Menu'
  | 'Notification'
  | 'powerSaveBlocker'
  | 'protocol'
  | 'safeStorage'
  | 'session'
  | 'shell'
>;

const SCHEME = 'crossdock';
const HOST = 'app';
const PAGE = `${SCHEME}://${HOST}/`;

function isOwnPage(address: string): boolean {
  const { protocol, host } = new URL(address);
  return protocol === `${SCHEME}:` && host === HOST;
}

/**
 * Opens the window, and serves it from the engine thread through a private scheme, so the desktop
 * opens no port. It must be called before Electron is ready, and must not be awaited by the entry module.
 */
export async function runDesktop(runtime: Runtime, workerFile: URL): Promise<void> {
  const { app, dialog, Menu, protocol, session } = runtime;
  if (!app.requestSingleInstanceLock()) {
    app.quit();
    return;
  }
  protocol.registerSchemesAsPrivileged([
    { scheme: SCHEME, privileges: { standard: true, secure: true, supportFetchAPI: true } },
  ]);
  app.enableSandbox();
  // Windows shows notifications only for the id that the installer gave the shortcut.
  if (process.platform === 'win32') app.setAppUserModelId('app.crossdock.desktop');
  await app.whenReady();

  const window = createWindow(runtime);
  let engine: EngineThread;
  try {
    engine = await startEngineThread(workerFile, desktopHost(runtime, window));
  } catch (error) {
    const { message, remedy } = explain(error);
    dialog.showErrorBox('Crossdock cannot start', `${message}\n\n${remedy}`);
    app.exit(1);
    return;
  }

  protocol.handle(SCHEME, (request) =>
    isOwnPage(request.url) ? engine.fetch(request) : new Response(null, { status: 404 }),
  );
  session.defaultSession.setPermissionRequestHandler((_contents, _permission, grant) => {
    grant(false);
  });
  const bringForward = (): void => {
    if (window.isMinimized()) window.restore();
    window.focus();
  };
  const goTo = (page: string): void => {
    bringForward();
    // A change of the hash alone keeps the page, and Electron reports that load as aborted.
    window.loadURL(`${PAGE}#${page}`).catch(() => undefined);
  };
  const ask: Ask = async (name, input) => {
    const response = await engine.fetch(
      new Request(`${PAGE}api/${name}`, { method: 'POST', body: JSON.stringify(input) }),
    );
    if (!response.ok) throw new Error(`The engine could not answer ${name}.`);
    return (await response.json()) as never;
  };
  Menu.setApplicationMenu(Menu.buildFromTemplate(menuTemplate(goTo)));
  window.once('closed', watchActivity(runtime, window, { ask, goTo }));
  askBeforeClosing(runtime, window, ask);
  app.on('second-instance', bringForward);
  app.on('window-all-closed', () => {
    app.quit();
  });
  app.once('will-quit', (event) => {
    event.preventDefault();
    void engine.close().finally(() => {
      app.exit(0);
    });
  });
  await window.loadURL(PAGE);
  window.show();
}

const LOG_WARNING =
  '\n\nUntil then, a PostgreSQL source keeps all of its log for a table set, which can fill its disk. MySQL may purge a log that is still needed.';

const TOPICS_WARNING =
  '\n\nUnless another worker runs, consumer groups that have moved get no new records until then, and those in the middle of a move stay stopped.';

/** Quitting closes the window first, so this guards every way out but the system's own shutdown. */
function askBeforeClosing({ dialog }: Runtime, window: Electron.BrowserWindow, ask: Ask): void {
  let asking = false;
  async function confirm(): Promise<void> {
    const { runs } = await ask('runs.own', {}).catch(() => ({ runs: [] }));
    if (runs.length > 0) {
      const { response } = await dialog.showMessageBox(window, {
        type: 'question',
        message: 'Stop the work and quit?',
        detail: `${runs.map(({ title }) => title).join('\n')}\n\nFinished work is kept, and you can resume when you open Crossdock again.${runs.some(({ tables }) => tables) ? LOG_WARNING : ''}${runs.some(({ topics }) => topics) ? TOPICS_WARNING : ''}`,
        buttons: ['Keep running', 'Stop and quit'],
        defaultId: 0,
        cancelId: 0,
      });
      if (response === 0) return;
    }
    window.destroy();
  }
  window.on('close', (event) => {
    event.preventDefault();
    if (asking) return;
    asking = true;
    void confirm().finally(() => (asking = false));
  });
}

function createWindow({ BrowserWindow }: Runtime): Electron.BrowserWindow {
  const window = new BrowserWindow({
    title: 'Crossdock',
    width: 1100,
    height: 760,
    minWidth: 900,
    minHeight: 600,
    show: false,
    webPreferences: { sandbox: true, contextIsolation: true, nodeIntegration: false },
  });
  window.webContents.setWindowOpenHandler(() => ({ action: 'deny' }));
  window.webContents.on('will-navigate', (event) => {
    if (!isOwnPage(event.url)) event.preventDefault();
  });
  return window;
}
