import type { BlobStore } from '../blob-store.ts';
import { intercept, type Call } from './intercept.ts';

/** The one place where requests and bytes are counted. Bytes count once they have moved. */
export function metered(
  store: BlobStore,
  count: (operation: Call['operation'], bytes: number) => void,
): BlobStore {
  return intercept(
    () => store,
    async ({ operation, bytes }, perform) => {
      let moved = 0;
      try {
        const result = await perform(store);
        moved = operation === 'read' ? (result as { bytes: Buffer }).bytes.length : bytes;
        return result;
      } finally {
        count(operation, moved);
      }
    },
  );
}
