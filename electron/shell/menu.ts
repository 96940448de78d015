import type { MenuItemConstructorOptions } from 'electron';

export function menuTemplate(
  goTo: (page: string) => void,
  platform = process.platform,
): MenuItemConstructorOptions[] {
  const page = (label: string, path: string, accelerator?: string): MenuItemConstructorOptions => ({
    label,
    accelerator,
    click: () => {
      goTo(path);
    },
  });
  const onMac = platform === 'darwin';
  const separator = { type: 'separator' } as const;
  return [
    ...(onMac ? [{ role: 'appMenu' } as const] : []),
    {
      label: '&File',
      submenu: [
        page('New migration…', '/start/migration', 'CmdOrCtrl+N'),
        page('New plan…', '/start/plan'),
        page('New pre-copy…', '/start/precopy'),
        page('Top up and cut over…', '/start/top-up'),
        separator,
        page('Move tables…', '/start/tables'),
        page('Move topics…', '/start/topics'),
        page('Sync two applications…', '/start/sync'),
        separator,
        page('Settings', '/settings', 'CmdOrCtrl+,'),
        separator,
        { role: onMac ? 'close' : 'quit' },
      ],
    },
    { role: 'editMenu' },
    {
      label: '&View',
      submenu: [
        page('Dashboard', '/', 'CmdOrCtrl+1'),
        page('Tables', '/tables', 'CmdOrCtrl+2'),
        page('Topics', '/topics', 'CmdOrCtrl+3'),
        page('Sync', '/sync', 'CmdOrCtrl+4'),
        page('Plans', '/plans', 'CmdOrCtrl+5'),
        page('Connections', '/connections', 'CmdOrCtrl+6'),
        page('Time calculator', '/calculator', 'CmdOrCtrl+7'),
        page('Logs', '/logs', 'CmdOrCtrl+8'),
        separator,
        ...(['resetZoom', 'zoomIn', 'zoomOut', 'togglefullscreen'] as const).map((role) => ({
          role,
        })),
      ],
    },
    { role: 'windowMenu' },
    {
      role: 'help',
      submenu: [
        page('Support bundle…', '/support'),
        ...(onMac ? [] : [{ role: 'about' } as const]),
      ],
    },
  ];
}
