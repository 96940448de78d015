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
    setupFiles: ['e2e/support/each-file.ts'],
    testTimeout: 180_000,
    hookTimeout: 120_000,
  },
});

export default defineConfig({
  test: {
    globalSetup: ['e2e/support/global-setup.ts'],
    maxWorkers: 2,
    projects: [
      suite('unit', ['{electron,shared}/**/*.test.ts']),
      ...['content', 'faults', 'oak', 'confluence', 'plans', 'tables', 'topics', 'sync', 'ui'].map(
        (name) => suite(name, [`e2e/${name}/*.test.ts`]),
      ),
    ],
  },
});
