import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { readListing as readAzure } from './azure/azure-listing.ts';
import { readListing as readS3 } from './s3/s3-listing.ts';

const keys = fc.array(
  fc.oneof(
    fc.string({ unit: 'binary', minLength: 1 }),
    fc.constantFrom('007', ' a', 'a+b c', 'true', 'cr\r', '1e3', '&amp;', '&copy;'),
  ),
  { maxLength: 5 },
);
const answer = (xml) => ({ status: 200, headers: {}, body: Buffer.from(xml) });
const escape = (text) =>
  text.replace(/[&<>\r"]/g, (character) =>
    character === '&' ? '&amp;' : `&#${character.charCodeAt(0)};`,
  );
const formEncode = (text) => encodeURIComponent(text).replaceAll('%20', '+');

const s3Page = (names, tail) =>
  `<?xml version="1.0"?><ListBucketResult>${names.map((name) => `<Contents><Key>${name}</Key><Size>1</Size><ETag>&quot;e&quot;</ETag><LastModified>2020-01-01T00:00:00.123Z</LastModified></Contents>`).join('')}${tail}</ListBucketResult>`;

const azurePage = (names, tail = '<NextMarker />') =>
  `\uFEFF<?xml version="1.0"?><EnumerationResults><Blobs>${names.map((name) => `<Blob>${name}<Properties><Content-Length>1</Content-Length><Etag>0x1</Etag><Last-Modified>Wed, 01 Jan 2020 00:00:00 GMT</Last-Modified></Properties><Metadata /></Blob>`).join('')}</Blobs>${tail}</EnumerationResults>`;

test('S3 keys come through a listing unaltered', async () => {
  await fc.assert(
    fc.property(keys, (all) => {
      const xml = s3Page(
        all.map((key) => formEncode(`p/${key}`)),
        '<EncodingType>url</EncodingType><IsTruncated>false</IsTruncated>',
      );
      expect(readS3(answer(xml), 'p/', 'store').entries.map(({ key }) => key)).toEqual(all);
    }),
  );
});

test('objects in the usual layout read the same as in any other', async () => {
  const objects = fc.uniqueArray(
    fc.record({
      key: fc.oneof(fc.stringMatching(/^[a-f\d/.]{1,20}$/), fc.string({ minLength: 1 })),
      size: fc.nat(),
      tag: fc.stringMatching(/^[a-f\d]{32}(-\d)?$/),
      quote: fc.constantFrom('"', '&quot;', '&#34;'),
      tier: fc.constantFrom('STANDARD', 'GLACIER'),
      extra: fc.constantFrom('', '<ChecksumType>COMPOSITE</ChecksumType>', '<Owner></Owner>'),
    }),
    { selector: ({ key }) => key, maxLength: 8 },
  );
  const read = (all, gap) => {
    const contents = all.map(
      ({ key, size, tag, quote, tier, extra }) =>
        `<Contents>${gap}<Key>${formEncode(key)}</Key><LastModified>2020-01-01T00:00:00.123Z</LastModified><ETag>${quote}${tag}${quote}</ETag>${extra}<Size>${size}</Size><StorageClass>${tier}</StorageClass></Contents>`,
    );
    const xml = `<ListBucketResult><IsTruncated>false</IsTruncated>${contents.join('')}<EncodingType>url</EncodingType></ListBucketResult>`;
    return readS3(answer(xml), '', 'store').entries.toSorted((a, b) => (a.key < b.key ? -1 : 1));
  };
  await fc.assert(
    fc.property(objects, (all) => {
      expect(read(all, '')).toHaveLength(all.length);
      expect(read(all, '')).toEqual(read(all, '\n'));
    }),
  );
});

test('keys from a store that does not encode them are not decoded', () => {
  expect(
    readS3(answer(s3Page(['a+b%20'], '<IsTruncated>false</IsTruncated>')), '', 'store'),
  ).toEqual({
    entries: [
      {
        type: 'object',
        key: 'a+b%20',
        size: 1,
        version: 'e',
        modified: '2020-01-01T00:00:00.000Z',
      },
    ],
  });
});

test('Azure names come through a listing unaltered', async () => {
  const element = (key) =>
    /[^\r -\uFFFD]/.test(key)
      ? `<Name Encoded="true">${encodeURIComponent(key)}</Name>`
      : `<Name>${escape(key)}</Name>`;
  await fc.assert(
    fc.property(keys, (all) => {
      expect(
        readAzure(answer(azurePage(all.map(element))), '', 'store').entries.map(({ key }) => key),
      ).toEqual(all);
    }),
  );
});

test('a listing that does not state its end is refused', () => {
  for (const tail of ['', '<IsTruncated>true</IsTruncated>'])
    expect(() => readS3(answer(s3Page(['a'], tail)), '', 'store')).toThrow('proxy');
  expect(() => readAzure(answer(azurePage(['<Name>a</Name>'], '')), '', 'store')).toThrow('proxy');
});

test('a listing cut at any point is refused', () => {
  // S3 says that the listing is finished before it gives the keys.
  const s3 = s3Page(['a', 'b'], '').replace(
    '<Contents>',
    '<IsTruncated>false</IsTruncated><Contents>',
  );
  const azure = azurePage(['<Name>a</Name>'], '<NextMarker>more</NextMarker>');
  for (const [read, xml] of [
    [readS3, s3],
    [readAzure, azure],
  ]) {
    for (let end = 0; end < xml.length; end++)
      expect(() => read(answer(xml.slice(0, end)), '', 'store'), xml.slice(0, end)).toThrow(
        'proxy',
      );
  }
});
