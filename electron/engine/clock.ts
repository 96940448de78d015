import { setTimeout as delay } from 'node:timers/promises';

/** Injected wherever time decides behaviour, so that tests need not wait or reset a clock. */
export interface Clock {
  now(): number;
  /** Rejects as soon as `signal` aborts. */
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void>;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (milliseconds, signal) => delay(milliseconds, undefined, { signal }),
};
