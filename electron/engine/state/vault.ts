import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { finding, Problem } from '../../../shared/findings.ts';

/** Keeps secrets out of the state database, and out of any copy of it. */
export interface Vault {
  seal(secret: string): string;
  unseal(sealed: string): string;
}

const FORMAT = 'keyfile1';
const CIPHER = 'aes-256-gcm';

/** Encrypts with a key in a file that only the user can read. It is made on first use. */
export function keyFileVault(home: string): Vault {
  const keyFile = path.join(home, 'secret.key');
  return {
    seal(secret) {
      if (!existsSync(keyFile))
        writeFileSync(keyFile, randomBytes(32), { mode: 0o600, flag: 'wx', flush: true });
      const nonce = randomBytes(12);
      const cipher = createCipheriv(CIPHER, readFileSync(keyFile), nonce);
      const body = Buffer.concat([cipher.update(secret), cipher.final()]);
      const parts = [nonce, cipher.getAuthTag(), body].map((part) => part.toString('base64url'));
      return [FORMAT, ...parts].join('.');
    },
    unseal(sealed) {
      const part = (index: number): Buffer =>
        Buffer.from(sealed.split('.')[index] ?? '', 'base64url');
      try {
        const decipher = createDecipheriv(CIPHER, readFileSync(keyFile), part(1));
        decipher.setAuthTag(part(2));
        return Buffer.concat([decipher.update(part(3)), decipher.final()]).toString();
      } catch {
        throw new Problem(
          finding('state-unusable', `A saved secret cannot be decrypted with ${keyFile}.`, {
            remedy: 'Restore that file, or enter the location or setting again.',
          }),
        );
      }
    },
  };
}
