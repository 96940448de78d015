import { afterEach, expect, test, vi } from 'vitest';
import { limited } from './limited.ts';

afterEach(() => vi.useRealTimers());

test('calls that need no request do not hold the limit down on a distant link', async () => {
  vi.useFakeTimers();
  const distant = {
    beginUpload: async (key) => ({ key, id: key }),
    write: () => new Promise((resolve) => setTimeout(resolve, 40)),
  };
  const limits = [];
  const store = limited(
    distant,
    (limit) => limits.push(limit),
    () => undefined,
  );
  const many = (length, call) => Promise.all(Array.from({ length }, (_, at) => call(`${at}`)));
  await many(256, (key) => store.beginUpload(key));
  const written = many(3000, (key) => store.write(key, Buffer.alloc(1), {}));
  await vi.runAllTimersAsync();
  await written;
  expect(limits.at(-1)).toBe(256);
});
