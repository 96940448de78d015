import { finding } from '../../../shared/findings.ts';
import type { Run } from '../runs/run.ts';
import type { BlobStore } from '../stores/blob-store.ts';
import { MINUTE, SECOND } from '../units.ts';

/** A modest office link: 100 Mbit/s, and the request rate of a distant store. */
const ASSUMED = { bytesASecond: 12_500_000, itemsASecond: 200 };
const MARGIN = 10 * MINUTE;

/** Warns, once the amount of work is known, of a credential that may end before the work does. */
export function warnOfExpiry(
  run: Run,
  stores: BlobStore[],
  bytesASecond = ASSUMED.bytesASecond,
): void {
  const { work } = run.progress;
  const left =
    (work.bytes - work.bytesDone) / bytesASecond +
    (work.items - work.itemsDone) / ASSUMED.itemsASecond;
  for (const store of stores) {
    const expiry = store.credentialExpiry();
    if (expiry === undefined || !(expiry < store.now() + left * SECOND + MARGIN)) continue;
    const minutes = String(Math.ceil(left / 60));
    const message = `The credential for ${store.label} ends at ${new Date(expiry).toISOString()}, and the run may need ${minutes} min more.`;
    run.notice(finding('credential-expiring', message));
  }
}
