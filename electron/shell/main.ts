import { app, BrowserWindow, dialog, protocol, session } from 'electron';
import { runDesktop } from './desktop.ts';

// Not awaited: Electron becomes ready only once this module has finished loading.
void runDesktop(
  { app, BrowserWindow, dialog, protocol, session },
  new URL('worker.js', import.meta.url),
);
