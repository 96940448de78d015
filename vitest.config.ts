import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const OWN_SERVERS = {
  tables: ['e2e/support/tables/mysql-setup.ts'],
  topics: ['e2e/support/topics/kafka-setup.ts'],
};

const suite = (name, include) => ({
  test: {
    name,
    globalSetup: OWN_SERVERS[name] ?? [],
    include,
    tags: [{ name: 'long' }],
    // These replace modules or clocks. The others load the cloud SDKs once, and not for each file.
    isolate: name === 'unit' || name === 'ui',
    setupFiles: ['e2e/support/each-file.ts'],
    testTimeout: 180_000,
    hookTimeout: 120_000,
  },
});

export default defineConfig({
  test: {
    globalSetup: ['e2e/support/global-setup.ts'],
    // Tests also wait, for servers and for timers, so one more than there are cores keeps those busy.
    maxWorkers: Math.min(8, availableParallelism() + 1),
    projects: [
      suite('unit', ['{electron,shared}/**/*.test.ts']),
      ...['content', 'faults', 'oak', 'confluence', 'plans', 'tables', 'topics', 'sync', 'ui'].map(
        (name) => suite(name, [`e2e/${name}/*.test.ts`]),
      ),
    ],
  },
});
