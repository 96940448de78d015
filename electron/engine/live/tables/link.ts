import { rootCertificates, type ConnectionOptions } from 'node:tls';
import { finding, Problem, type Finding } from '../../../../shared/findings.ts';
import type { DatabaseAddress } from './address.ts';

/** What every session of one attempt shares. */
export interface Link {
  /** Ends every session, and so fails whatever they were doing. */
  signal: AbortSignal;
  /** A session that breaks while idle may have held a lock or a snapshot, so it says so here. */
  fail(error: Error): void;
  extraCertificates(): string[];
}

export function tlsOptions({ tls }: DatabaseAddress, link: Link): ConnectionOptions | undefined {
  if (tls === 'disable') return undefined;
  return {
    rejectUnauthorized: tls === 'verify-full',
    ca: [...rootCertificates, ...link.extraCertificates()],
  };
}

/** `lost` and `busy` may pass by themselves. `data` is about the rows that were sent. */
export type FailureKind = 'lost' | 'busy' | 'data' | 'denied' | 'missing' | 'full' | 'refused';

const CODES = {
  lost: 'connection-failed',
  busy: 'database-busy',
  data: 'database-refused',
  denied: 'auth-failed',
  missing: 'store-missing',
  full: 'store-full',
  refused: 'database-refused',
} as const;

const TLS_TROUBLE = /\b(?:SSL|TLS|certificate|secure (?:connection|transport)|no encryption)/i;

/** Every failure of a database, in one vocabulary. */
export class DatabaseError extends Problem {
  readonly kind: FailureKind;
  /** The SQLSTATE, or MySQL's error number. */
  readonly state: string;
  /** The server's own words, which may quote a value. */
  readonly reason: string;

  constructor(address: DatabaseAddress, given: FailureKind, state: string, reason: string) {
    const isTls = given !== 'data' && TLS_TROUBLE.test(reason);
    const kind = isTls && !/terminat|EOF|closed/i.test(reason) ? 'refused' : given;
    const details: Partial<Finding> = isTls
      ? {
          remedy:
            "Add the server's authority to the ca-file setting, or choose TLS on purpose: sslmode=require does not check the certificate, and sslmode=disable does not encrypt.",
        }
      : kind === 'missing'
        ? { remedy: 'Check the spelling, or create the database.' }
        : {};
    super(
      finding(isTls ? 'connection-failed' : CODES[kind], `${address.label}: ${reason}`, details),
    );
    this.kind = kind;
    this.state = state;
    this.reason = reason;
  }
}

export const isDatabaseError = (error: unknown, ...kinds: FailureKind[]): error is DatabaseError =>
  error instanceof DatabaseError && (kinds.length === 0 || kinds.includes(error.kind));
