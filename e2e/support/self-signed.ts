import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import path from 'node:path';

/** A certificate for 127.0.0.1 that nothing trusts yet, under the names that MinIO looks for. */
export function selfSignedIn(folder) {
  const [keyFile, certFile] = ['private.key', 'public.crt'].map((name) => path.join(folder, name));
  const request =
    'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-keyout', keyFile, '-out', certFile], {
    stdio: 'ignore',
  });
  return { folder, keyFile, certFile, key: readFileSync(keyFile), cert: readFileSync(certFile) };
}
