import type * as Electron from 'electron';
import { startEngineThread, type EngineThread } from '../api/engine-thread.ts';
import { explain } from '../engine/runs/explain.ts';
import type { Host } from '../engine/services.ts';

export type Runtime = Pick<
  typeof Electron,
  'app' | 'BrowserWindow' | 'dialog' | 'protocol' | 'session'
>;

const SCHEME = 'crossdock';
const HOST = 'app';

function isOwnPage(address: string): boolean {
  const { protocol, host } = new URL(address);
  return protocol === `${SCHEME}:` && host === HOST;
}

/** Takes the first choice of a PAC answer such as "PROXY a:8080; DIRECT". */
export function proxyFromPac(answer: string): string | undefined {
  const [, type, address] = /^\s*(PROXY|HTTPS)\s+([^;\s]+)/.exec(answer) ?? [];
  return address && `${type === 'HTTPS' ? 'https' : 'http'}://${address}`;
}

/**
 * Opens the window, and serves it from the engine thread through a private scheme, so the desktop
 * opens no port. It must be called before Electron is ready, and must not be awaited by the entry module.
 */
export async function runDesktop(runtime: Runtime, workerFile: URL): Promise<void> {
  const { app, dialog, protocol, session } = runtime;
  if (!app.requestSingleInstanceLock()) {
    app.quit();
    return;
  }
  protocol.registerSchemesAsPrivileged([
    { scheme: SCHEME, privileges: { standard: true, secure: true, supportFetchAPI: true } },
  ]);
  await app.whenReady();

  const window = createWindow(runtime);
  const host: Host = {
    async pickFolder() {
      const { filePaths } = await dialog.showOpenDialog(window, {
        properties: ['openDirectory', 'createDirectory'],
      });
      return filePaths[0] ?? null;
    },
    systemProxy: async (origin) => proxyFromPac(await session.defaultSession.resolveProxy(origin)),
  };
  let engine: EngineThread;
  try {
    engine = await startEngineThread(workerFile, host);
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
  app.on('second-instance', () => {
    if (window.isMinimized()) window.restore();
    window.focus();
  });
  app.on('window-all-closed', () => {
    app.quit();
  });
  app.once('will-quit', (event) => {
    event.preventDefault();
    void engine.close().finally(() => {
      app.exit(0);
    });
  });
  await window.loadURL(`${SCHEME}://${HOST}/`);
  window.show();
}

function createWindow({ BrowserWindow }: Runtime): Electron.BrowserWindow {
  const window = new BrowserWindow({
    title: 'Crossdock',
    width: 1100,
    height: 760,
    minWidth: 800,
    minHeight: 560,
    show: false,
    webPreferences: { sandbox: true, contextIsolation: true, nodeIntegration: false },
  });
  window.webContents.setWindowOpenHandler(() => ({ action: 'deny' }));
  window.webContents.on('will-navigate', (event) => {
    if (!isOwnPage(event.url)) event.preventDefault();
  });
  return window;
}
