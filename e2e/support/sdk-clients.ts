import { S3Client } from '@aws-sdk/client-s3';
import { BlobServiceClient, StorageSharedKeyCredential } from '@azure/storage-blob';
import { AZURITE, MINIO } from './servers.ts';

// Tests fill and judge the servers with the providers' own SDKs, which share no code with Crossdock's clients.

export function s3Client(port, scheme = 'http') {
  return new S3Client({
    endpoint: `${scheme}://127.0.0.1:${port}`,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials: { ...MINIO },
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
  });
}

export function azureClient(port) {
  const credential = new StorageSharedKeyCredential(AZURITE.account, AZURITE.key);
  return new BlobServiceClient(`http://127.0.0.1:${port}/${AZURITE.account}`, credential);
}
