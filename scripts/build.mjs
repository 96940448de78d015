import { chmod, copyFile, rm } from 'node:fs/promises';
import react from '@vitejs/plugin-react';
import { build as bundle } from 'esbuild';
import { build as buildPage } from 'vite';

await rm('dist', { recursive: true, force: true });

await bundle({
  entryPoints: {
    cli: 'electron/cli/main.ts',
    worker: 'electron/api/worker.ts',
    shell: 'electron/shell/main.ts',
  },
  outdir: 'dist/node',
  bundle: true,
  // Each dynamic import stays a file of its own, loaded when its feature is used.
  splitting: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  target: 'node20.19',
  logLevel: 'warning',
});
await copyFile('electron/cli/crossdock.cjs', 'dist/node/crossdock.cjs');
await chmod('dist/node/crossdock.cjs', 0o755);

await buildPage({
  configFile: false,
  root: 'renderer',
  plugins: [react()],
  logLevel: 'warn',
  build: { outDir: '../dist/renderer', emptyOutDir: true, chunkSizeWarningLimit: 1000 },
});
