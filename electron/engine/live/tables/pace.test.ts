import { expect, onTestFinished, test, vi } from 'vitest';
import { Pace } from './pace.ts';

test('lanes are halved by a slow write, and come back one by one with no further write', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const progress = { lanes: 6, rowsASecond: null, slowed: false };
  const run = { valve: { closed: false }, log: { info: () => undefined } };
  const pace = new Pace(run, progress, new AbortController().signal);
  pace.wrote(3000);
  vi.advanceTimersByTime(4900);
  expect([progress.slowed, pace.lanes]).toEqual([true, 3]);
  vi.advanceTimersByTime(200);
  expect([progress.slowed, pace.lanes]).toEqual([true, 4]);
  vi.advanceTimersByTime(4000);
  expect([progress.slowed, pace.lanes]).toEqual([false, 6]);
});
