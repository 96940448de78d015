import { finding, Problem } from '../../../../../shared/findings.ts';

/** Bytes that cannot be what Oak wrote. The message says which, and where. */
export class Damage extends Problem {
  constructor(message: string) {
    super(finding('repository-damaged', message));
  }
}

export const unsupported = (message: string, remedy: string): Problem =>
  new Problem(finding('repository-unsupported', message, { remedy }), 'source');
