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
        page('Plans', '/plans', 'CmdOrCtrl+2'),
        page('Connections', '/connections', 'CmdOrCtrl+3'),
        page('Time calculator', '/calculator', 'CmdOrCtrl+4'),
        page('Logs', '/logs', 'CmdOrCtrl+5'),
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
