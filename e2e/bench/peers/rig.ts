// The servers and folders that the tools copy between. A place is a folder, or a bucket on a port.
import assert from 'node:assert/strict';
import { hash, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import tls from 'node:tls';
import * as S3 from '@aws-sdk/client-s3';
import { ContainerSASPermissions } from '@azure/storage-blob';
import { stagedFiles } from '../../support/container-judge.ts';
import { blob, sha256 } from '../../support/content.ts';
import { azureClient, s3Client } from '../../support/sdk-clients.ts';
import { selfSignedIn } from '../../support/self-signed.ts';
import { AZURITE, fastFolder, startAzurite, startMinio } from '../../support/servers.ts';

export const home = fastFolder();
export const certificate = selfSignedIn(fs.mkdtempSync(path.join(home, 'certs-')));
tls.setDefaultCACertificates([String(certificate.cert)]);

export function dataStore(count, sizeOf) {
  const place = folderPlace();
  const md5s = new Map();
  for (let index = 0; index < count; index++) {
    const { name, bytes } = blob(index, sizeOf(index));
    fs.writeFileSync(path.join(place.path, name), bytes);
    md5s.set(name, hash('md5', bytes));
  }
  return {
    ...place,
    md5s,
    bytes: Array.from(md5s, (_, index) => sizeOf(index)).reduce((a, b) => a + b),
  };
}

export function folderPlace() {
  const root = fs.mkdtempSync(path.join(home, 'folder-'));
  return {
    kind: 'folder',
    path: root,
    async *objects() {
      for (const entry of fs.readdirSync(root, { recursive: true, withFileTypes: true }))
        if (entry.isFile())
          yield { key: path.relative(root, path.join(entry.parentPath, entry.name)) };
    },
    get: (key) => fs.readFileSync(path.join(root, key)),
    drop: () => fs.rmSync(root, { recursive: true }),
  };
}

export async function minio(secure = false) {
  const server = await startMinio({ MINIO_PROMETHEUS_AUTH_TYPE: 'public' }, secure && certificate);
  const scheme = secure ? 'https' : 'http';
  const client = s3Client(server.port, scheme);
  return {
    ...server,
    async requests() {
      const metrics = await fetch(
        `${scheme}://127.0.0.1:${server.port}/minio/metrics/v3/api/requests`,
      );
      const counts = (await metrics.text()).matchAll(/^minio_api_requests_total\{.*\} (\S+)$/gm);
      return [...counts].reduce((sum, [, count]) => sum + Number(count), 0);
    },
    async place(port = server.port) {
      const Bucket = randomUUID();
      await client.send(new S3.CreateBucketCommand({ Bucket }));
      return {
        kind: 's3',
        bucket: Bucket,
        endpoint: `${scheme}://127.0.0.1:${port}`,
        async *objects() {
          for await (const page of S3.paginateListObjectsV2({ client }, { Bucket }))
            for (const { Key, ETag } of page.Contents ?? [])
              yield { key: Key, md5: ETag.slice(1, -1) };
        },
        get: async (Key) =>
          buffer((await client.send(new S3.GetObjectCommand({ Bucket, Key }))).Body),
        drop() {
          const command = new S3.DeleteBucketCommand({ Bucket });
          const force = (next) => (args) => {
            args.request.headers['x-minio-force-delete'] = 'true';
            return next(args);
          };
          command.middlewareStack.add(force, { step: 'build' });
          return client.send(command);
        },
      };
    },
  };
}

export async function azurite() {
  let logged = 0;
  const server = await startAzurite(
    [],
    (log) => (logged += String(log).split(' HTTP/1.1"').length - 1),
  );
  return {
    ...server,
    requests: () => logged,
    async place(port = server.port) {
      const container = azureClient(server.port).getContainerClient(randomUUID());
      await container.create();
      const sas = await container.generateSasUrl({
        expiresOn: new Date(Date.now() + 86_400_000),
        permissions: ContainerSASPermissions.parse('racwdl'),
      });
      return {
        kind: 'azure',
        container: container.containerName,
        url: `http://127.0.0.1:${port}/${AZURITE.account}/${container.containerName}${new URL(sas).search}`,
        async *objects() {
          for await (const { name, properties } of container.listBlobsFlat())
            yield { key: name, md5: Buffer.from(properties.contentMD5 ?? '').toString('hex') };
        },
        get: (key) => container.getBlobClient(key).downloadToBuffer(),
        drop: () => undefined,
      };
    },
  };
}

/** Both servers work out the MD5 that they list from the bytes that they store. Any other object is read. */
export async function requireExactCopy(place, { md5s }) {
  let count = 0;
  for await (const { key, md5 } of place.objects()) {
    if (md5 !== md5s.get(key) || !md5)
      assert.equal(hash('md5', await place.get(key)), md5s.get(key), key);
    count++;
  }
  assert.equal(count, md5s.size, 'the number of objects');
}

export async function requireStaged(place, { md5s }) {
  const keys = (await Array.fromAsync(place.objects())).map(({ key }) => key);
  async function hashes(prefix) {
    const found = {};
    for (const key of keys.filter((each) => each.startsWith(prefix)))
      found[key.slice(prefix.length)] = sha256(await place.get(key));
    return found;
  }
  const files = Object.entries(await stagedFiles({ keys: () => keys, get: place.get, hashes }));
  assert.equal(files.length, md5s.size, 'the number of staged files');
  for (const [key, staged] of files) assert.ok(md5s.has(key) && key === staged, key);
}
