/** Made-up lines in the shape of AEM's log, around the phrases that Adobe's tool is known to write. */

const line = (level, text) => `05.03.2030 10:15:42.118 *${level}* [transfer-worker-1] ${text}`;
const frames = [
  '\tat example.transfer.Worker.run(Worker.java:88)',
  '\tat java.base/java.lang.Thread.run(Thread.java:829)',
];

export const healthyLines = (count) =>
  Array.from({ length: count }, (_, index) =>
    line('INFO', `Copied /content/dam/assets/${index}.jpg, 0 errors so far`),
  );

export const FAILURES = {
  firewall: [
    line('ERROR', 'The container could not be opened'),
    'com.microsoft.azure.storage.StorageException: An unknown failure occurred : Connection refused',
    ...frames,
    'Caused by: java.net.ConnectException: Connection refused',
    ...frames,
  ],
  azCopy: [
    line('INFO', '[AzCopy pre-copy] AuthenticationErrorDetail: Signature fields not well formed.'),
    line(
      'INFO',
      '[AzCopy pre-copy] GET https://account.blob.core.windows.net/c?sv=1&sig=planted%2Bsignature',
    ),
    line('ERROR', 'The extraction ended'),
    'example.transfer.AzCopyProcessException: exit status 1',
    ...frames,
  ],
  missingBlob: (id) => [
    line('ERROR', 'A binary could not be read'),
    `org.apache.jackrabbit.core.data.DataStoreException: Cannot retrieve blob. identifier=${id}`,
    ...frames,
  ],
  setChanged: (apostrophe) => [
    line(
      'ERROR',
      `The passed list of paths and the include version parameters doesn${apostrophe}t match the last run`,
    ),
  ],
};
