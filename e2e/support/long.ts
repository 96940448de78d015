import { describe } from 'vitest';

/** For a test that `npm test` leaves to `npm test -- long`. docs/development.md says which those are. */
export const LONG = { tags: ['long'] };

/** Declares the same tests for each kind of store or each Oak. Their repeats after the first are long. */
export function describeEach(servers, title, declare) {
  for (const [at, server] of servers.entries())
    describe(title.replace('%s', server), at > 0 ? LONG : {}, () => declare(server));
}
