const HIDDEN = '[hidden]';

/** Shorter values would blank out ordinary words, and no service issues them. */
const MIN_SECRET_LENGTH = 8;

const knownSecrets = new Set<string>();

/** From now on `redact` hides this value, raw and URL-encoded. */
export function rememberSecret(secret: string | undefined): void {
  if (secret === undefined || secret.length < MIN_SECRET_LENGTH) return;
  knownSecrets.add(secret).add(encodeURIComponent(secret));
}

/** The last guard on text that is bound for a log, a finding, a terminal or the renderer. */
export function redact(text: string): string {
  let safe = text
    .replace(
      /\b(sig|password|X-Amz-Signature|X-Amz-Security-Token|Credential|AccountKey|s3SecretKey|\w*secret_access_key|\w*session_token)=[^&;\s"'\\]+/gi,
      `$1=${HIDDEN}`,
    )
    .replace(/(:\/\/)[^\s:/@"]+:[^\s@"]+@/g, `$1${HIDDEN}@`);
  for (const secret of knownSecrets) safe = safe.replaceAll(secret, HIDDEN);
  return safe;
}
