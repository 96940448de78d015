import { machine, until } from './crossdock.ts';

/** Starts `crossdock serve`, and returns the address that it printed. */
export async function served(admin = machine()) {
  const server = admin.start('serve', '--no-open');
  const url = new URL(await until(() => /http:\S+/.exec(server.output.stdout)?.[0]));
  return { admin, server, url };
}
