import { StoreError, type StoreErrorKind } from '../store-error.ts';

type Access = 'read' | 'write';

const kindsByCode: Record<string, StoreErrorKind | Record<Access, StoreErrorKind>> = {
  ENOENT: 'not-found',
  ENOTDIR: { read: 'not-found', write: 'bad-key' },
  EISDIR: { read: 'not-found', write: 'bad-key' },
  ENOTEMPTY: 'bad-key',
  ENAMETOOLONG: 'bad-key',
  EEXIST: 'exists',
  ELOOP: 'changed',
  EACCES: { read: 'unreadable', write: 'read-only' },
  EPERM: { read: 'unreadable', write: 'read-only' },
  EROFS: 'read-only',
  ENOSPC: 'no-space',
  EDQUOT: 'no-space',
  EMFILE: 'throttled',
  ENFILE: 'throttled',
  EAGAIN: 'faulted',
  ESTALE: 'faulted',
  ETIMEDOUT: 'unreachable',
  EHOSTDOWN: 'unreachable',
  ENOTCONN: 'unreachable',
};

export const errorCode = (error: unknown): string | undefined =>
  (error as NodeJS.ErrnoException).code;

/** Runs file system work, and turns the system's errors into the stores' vocabulary. */
export async function classified<T>(
  access: Access,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  try {
    return await work();
  } catch (error) {
    const { code, syscall, message } = error as NodeJS.ErrnoException;
    if (code === undefined || syscall === undefined) throw error;
    const known = kindsByCode[code] ?? { read: 'unreadable', write: 'rejected' };
    const kind = typeof known === 'string' ? known : known[access];
    const remedy =
      kind === 'read-only' ? 'Give this user the right to write there, then run again.' : undefined;
    throw new StoreError(kind, message, { remedy });
  }
}
