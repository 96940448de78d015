import { defineConfig } from 'vitest/config';

const suite = (name, include) => ({
  test: {
    name,
    globalSetup: name === 'tables' ? ['e2e/support/tables/mysql-setup.ts'] : [],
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
      ...['content', 'faults', 'oak', 'confluence', 'plans', 'tables', 'ui'].map((name) =>
        suite(name, [`e2e/${name}/*.test.ts`]),
      ),
    ],
  },
});
