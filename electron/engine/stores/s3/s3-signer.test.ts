import aws4 from 'aws4';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeKey, encodeQuery } from '../http/objects.ts';
import { S3Signer } from './s3-signer.ts';

const NOW = Date.parse('2026-03-04T05:06:07.890Z');
const AMZ_DATE = '20260304T050607Z';
const host = 'bucket.s3.eu-west-1.amazonaws.com';
const region = 'eu-west-1';

const keysOf = fc.record({
  accessKeyId: fc.constant('AKIDEXAMPLE'),
  secretAccessKey: fc.string({ minLength: 1 }),
  sessionToken: fc.option(fc.base64String({ minLength: 4 }), { nil: undefined }),
});
const pathOf = fc.string({ unit: 'grapheme' }).map((key) => `/k${encodeKey(key)}`);

test('authorises as an independent signer does', async () => {
  const query = fc.dictionary(fc.constantFrom('uploadId', 'partNumber', 'prefix'), fc.string());
  await fc.assert(
    fc.property(keysOf, pathOf, query, fc.string(), (keys, path, query, value) => {
      const headers = { 'x-amz-meta-note': value, host };
      const expected = aws4.sign(
        {
          service: 's3',
          region,
          method: 'PUT',
          path: `${path}?${encodeQuery(query)}`,
          headers: { ...headers, 'x-amz-date': AMZ_DATE, 'x-amz-content-sha256': 'abc' },
        },
        keys,
      );
      new S3Signer(keys, region, NOW).authorise({ method: 'PUT', path, query, headers }, 'abc');
      expect(headers.authorization).toBe(expected.headers.Authorization);
    }),
    { seed: 1 },
  );
});

test('presigns as an independent signer does', async () => {
  await fc.assert(
    fc.property(keysOf, pathOf, (keys, path) => {
      const unsigned = `${path}?X-Amz-Date=${AMZ_DATE}&X-Amz-Expires=60`;
      const expected = aws4.sign(
        { service: 's3', region, host, path: unsigned, signQuery: true },
        keys,
      );
      const fields = (query) => Object.fromEntries(new URLSearchParams(query));
      expect(fields(new S3Signer(keys, region, NOW).presign(host, path, 60))).toEqual(
        fields(expected.path.split('?')[1]),
      );
    }),
    { seed: 2 },
  );
});
