import { expect, test } from 'vitest';
import { ConcurrencyTuner } from './concurrency-tuner.ts';

/** Runs a saturated path whose latency depends on the requests in flight, and returns the highest limit late on. */
function settle(tuner, latencyAt, answers = 10_000) {
  let highest = 0;
  for (let answer = 0; answer < answers; answer++) {
    tuner.answered(latencyAt(tuner.limit), true);
    if (answer > answers / 2) highest = Math.max(highest, tuner.limit);
  }
  return highest;
}

test('opens right up on a distant link', () => {
  expect(settle(new ConcurrencyTuner(), () => 40)).toBe(256);
});

test('stops near the point where requests only queue', () => {
  const limit = settle(new ConcurrencyTuner(), (inFlight) => Math.max(40, inFlight * 0.6), 3000);
  expect(limit).toBeGreaterThan(60);
  expect(limit).toBeLessThan(140);
});

test('does not grow when nobody is waiting', () => {
  const tuner = new ConcurrencyTuner();
  for (let answer = 0; answer < 1000; answer++) tuner.answered(40, false);
  expect(tuner.limit).toBe(32);
});

test('halves once for a burst of throttling, and climbs back slowly', () => {
  const tuner = new ConcurrencyTuner();
  const { round } = tuner;
  for (let refusal = 0; refusal < 30; refusal++) tuner.throttled(round);
  expect(tuner.limit).toBe(16);
  settle(tuner, () => 40, 16 + 17);
  expect(tuner.limit).toBe(18);
});

test('recovers from throttling when there are only large parts', () => {
  const tuner = new ConcurrencyTuner();
  for (let burst = 0; burst < 9; burst++) tuner.throttled(tuner.round);
  expect(tuner.limit).toBe(1);
  for (let answer = 0; answer < 200; answer++) tuner.answeredInBulk(true);
  expect(tuner.limit).toBe(16);
});
