// Preloaded into the command line, to end it just after its Nth change to a disk or request to a server.
import { subscribe } from 'node:diagnostics_channel';
import fs from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';

const [signal, count] = process.env.CRASH.split(' ');
let left = Number(count);
const step = () => --left === 0 && process.kill(process.pid, signal);

for (const name of ['rename', 'link', 'unlink', 'mkdir', 'rmdir', 'symlink', 'chmod', 'lutimes']) {
  const real = fs[name];
  fs[name] = (...args) => real(...args).finally(step);
}
syncBuiltinESMExports();
subscribe('undici:request:headers', step);
