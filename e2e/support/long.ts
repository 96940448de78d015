import { describe } from 'vitest';

/** For a test that `npm test` leaves to `npm test -- long`. docs/development.md says which those are. */
export const LONG = { tags: ['long'] };

const FURTHER_SERVERS = ['azure', '1.6'];

/** Declares the same tests for each kind of store or each Oak. Those on the further servers are long. */
export function describeEach(servers, title, declare) {
  for (const server of servers)
    describe(title.replace('%s', server), FURTHER_SERVERS.includes(server) ? LONG : {}, () =>
      declare(server),
    );
}
