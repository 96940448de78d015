const DEVICE = /^(?:con|prn|aux|nul|com[1-9]|lpt[1-9]) *(?:\.|$)/i;

/** Why Windows, or a share that follows its rules, cannot hold the key. */
export function windowsRefusal(key: string): string | undefined {
  const names = key.split('/');
  if (/[<>:"\\|?*]|[^ -\uFFFF]/.test(key)) return 'Windows forbids one of its characters';
  if (names.some((name) => /[. ]$/.test(name))) return 'Windows drops a closing dot or space';
  return names.some((name) => DEVICE.test(name))
    ? 'Windows keeps that name for a device'
    : undefined;
}
