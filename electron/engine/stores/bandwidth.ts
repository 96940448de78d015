import type { Clock } from '../clock.ts';
import { KIB } from '../units.ts';

/** Spaces out the bytes of everything that shares it. */
export interface Pacer {
  /** Sending in slices of this size keeps every open connection alive under a low limit. */
  readonly sliceSize: number;
  /** Resolves when this many more bytes fit under the limit. */
  take(bytes: number, signal: AbortSignal): Promise<void>;
}

/** A link carries each direction separately, so each gets the whole limit. */
export interface Bandwidth {
  readonly bytesASecond: number;
  readonly sending: Pacer;
  readonly receiving: Pacer;
}

/** Idle time earns this much credit at most. It makes up for timers that fire late. */
const BURST_MILLISECONDS = 50;

function createPacer(bytesASecond: number, clock: Clock): Pacer {
  let busyUntil = 0;
  return {
    sliceSize: Math.min(256 * KIB, Math.max(256, Math.floor(bytesASecond / 64))),
    async take(bytes, signal) {
      const now = clock.now();
      busyUntil = Math.max(busyUntil, now - BURST_MILLISECONDS) + (bytes * 1000) / bytesASecond;
      if (busyUntil > now) await clock.sleep(busyUntil - now, signal);
    },
  };
}

/** Waits a slice at a time, so that others get their turns while a large write waits for its own. */
export async function takeInSlices(
  pacer: Pacer,
  bytes: number,
  signal: AbortSignal,
): Promise<void> {
  for (let left = bytes; left > 0; left -= pacer.sliceSize)
    await pacer.take(Math.min(left, pacer.sliceSize), signal);
}

export function limitBandwidth(bytesASecond: number, clock: Clock): Bandwidth {
  return {
    bytesASecond,
    sending: createPacer(bytesASecond, clock),
    receiving: createPacer(bytesASecond, clock),
  };
}
