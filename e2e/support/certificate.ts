import { selfSignedIn } from './self-signed.ts';
import { findProgram } from './servers.ts';
import { tempFolder } from './temp.ts';

export const hasOpenssl = findProgram('openssl') !== undefined;

export const selfSigned = () => selfSignedIn(tempFolder());
