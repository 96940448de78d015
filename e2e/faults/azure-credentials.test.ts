import { writeFileSync } from 'node:fs';
import https from 'node:https';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hasOpenssl, selfSigned } from '../support/certificate.ts';
import { blob, blobs, MIB, writeTree } from '../support/content.ts';
import { codesOf, machine, machineWithSet, until } from '../support/crossdock.ts';
import { errorAnswer, faultProxy, isPartUpload, listen } from '../support/fault-proxy.ts';
import { AZURITE, startAzurite } from '../support/servers.ts';
import { newStore, programs, selfNamed } from '../support/stores.ts';
import { tempFolder } from '../support/temp.ts';
import { expectCopy, expectRefusal } from '../support/credential-checks.ts';

describe('Azure takes', () => {
  const endpoint = `http://127.0.0.1:${programs.azurite}/${AZURITE.account}`;
  const shortForm = (store) => `azblob://${store.container}/pre fix`;

  test.each([
    [
      'a connection string with a key',
      () => ({
        AZURE_STORAGE_CONNECTION_STRING: `DefaultEndpointsProtocol=http;AccountName=${AZURITE.account};AccountKey=${AZURITE.key};BlobEndpoint=${endpoint};`,
      }),
    ],
    [
      'a connection string with a SAS',
      (sas) => ({
        AZURE_STORAGE_CONNECTION_STRING: ` "blobendpoint=${endpoint}/; SharedAccessSignature=${sas}"\r`,
      }),
    ],
    [
      'an account key',
      () => ({
        AZURE_STORAGE_ACCOUNT: AZURITE.account,
        AZURE_STORAGE_KEY: AZURITE.key,
        AZURE_STORAGE_SERVICE_ENDPOINT: endpoint,
      }),
    ],
    [
      'a SAS token',
      (sas) => ({ AZURE_STORAGE_SAS_TOKEN: `?${sas}`, AZURE_STORAGE_SERVICE_ENDPOINT: endpoint }),
    ],
  ])('%s', async (_, env) => {
    const to = await newStore('azure');
    const admin = machine(env(to.sas));
    await expectCopy(admin, to, shortForm(to), [
      blob('empty', 0),
      blob('small'),
      blob('large', 9 * MIB),
    ]);
    await admin.ok('connection', 'test', shortForm(to));
    expect(admin.stateText()).not.toContain(AZURITE.key);
  });

  test('an account key for a server-side copy, and signs metadata in the right order', async () => {
    const [from, to, one] = [await newStore('azure'), await newStore('azure'), blob(1)];
    const metadata = { a1: 'digit', a_b: 'underscore', ab: 'letter' };
    await from.put(one.name, one.bytes, { metadata });
    const admin = machine({
      AZURE_STORAGE_KEY: AZURITE.key,
      AZURE_STORAGE_SERVICE_ENDPOINT: endpoint,
    });
    expect((await admin.ok('precopy', shortForm(from), shortForm(to))).routes.serverSide).toBe(1);
    expect((await to.attributes(one.name)).metadata).toEqual(metadata);
    await expectRefusal(
      machine({ AZURE_STORAGE_KEY: 'd3Jvbmcga2V5', AZURE_STORAGE_SERVICE_ENDPOINT: endpoint }),
      shortForm(to),
      'auth-failed',
    );
  });

  // No Entra runs offline. A stand-in issues the token, and Azurite checks its issuer, audience and times.
  test.skipIf(!hasOpenssl)('an Entra sign-in', async () => {
    const tls = selfSigned();
    const azurite = await startAzurite([
      '--oauth',
      'basic',
      '--cert',
      tls.certFile,
      '--key',
      tls.keyFile,
    ]);
    onTestFinished(azurite.stop);
    const now = Math.floor(Date.now() / 1000);
    const claims = {
      aud: 'https://storage.azure.com',
      iss: 'https://sts.windows.net/tenant/',
      iat: now - 60,
      nbf: now - 60,
      exp: now + 3600,
    };
    const token = [{ alg: 'HS256', typ: 'JWT' }, claims, 'signature']
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    const authority = await listen(
      https.createServer(tls, async (request, response) => {
        const base = `https://${request.headers.host}/tenant`;
        const discovery = {
          issuer: `${base}/v2.0`,
          token_endpoint: `${base}/oauth2/v2.0/token`,
          authorization_endpoint: `${base}/authorize`,
          jwks_uri: `${base}/keys`,
        };
        const granted = (await text(request)).includes('client_secret=the-client-secret') && {
          access_token: token,
          token_type: 'Bearer',
          expires_in: 3600,
        };
        response.writeHead(request.method === 'GET' || granted ? 200 : 401, {
          'content-type': 'application/json',
        });
        response.end(
          JSON.stringify(
            request.method === 'GET' ? discovery : granted || { error: 'invalid_client' },
          ),
        );
      }),
    );
    const container = `https://127.0.0.1:${azurite.port}/${AZURITE.account}/entra`;
    const headers = { authorization: `Bearer ${token}`, 'x-ms-version': '2021-12-02' };
    await new Promise((resolve) =>
      https
        .request(
          `${container}?restype=container`,
          { method: 'PUT', ca: tls.cert, headers },
          resolve,
        )
        .end(),
    );

    const admin = machine({
      // This keeps the SDK from trying any other source, such as a metadata address.
      AZURE_AUTHORITY_HOST: `https://127.0.0.1:${authority}`,
      AZURE_TENANT_ID: 'tenant',
      AZURE_CLIENT_ID: 'client',
      AZURE_CLIENT_SECRET: 'the-client-secret',
    });
    await admin.ok('settings', 'set', 'ca-file', tls.certFile);
    await admin.ok('connection', 'test', container);
    for (const secret of [token, 'the-client-secret'])
      expect(admin.stateText()).not.toContain(secret);
    admin.env.AZURE_CLIENT_SECRET = 'another-secret';
    await expectRefusal(admin, container, 'auth-failed');
  });

  test('no SAS that is expired, wrong or too weak, and tells them apart', async () => {
    const [to, admin] = [await newStore('azure'), machine()];
    await expectRefusal(
      admin,
      to.via(to.port, await to.sasFor({ seconds: -60 })),
      'credential-expired',
    );
    await expectRefusal(admin, to.location.replace(/sig=[^&]+/, 'sig=d3Jvbmc%3D'), 'auth-failed');
    await expectRefusal(
      admin,
      to.via(to.port, await to.sasFor({ permissions: 'rl' })),
      'auth-failed',
    );
    const noDelete = await admin.json(
      'connection',
      'test',
      to.via(to.port, await to.sasFor({ permissions: 'rcwl' })),
    );
    expect(codesOf(noDelete)).toEqual(['auth-failed']);
  });

  test('a SAS that may end before the work does, with a warning', async () => {
    const [from, to, admin] = [await newStore('folder'), await newStore('azure'), machine()];
    await from.putAll(blobs(2));
    expect(
      codesOf(
        await admin.ok(
          'precopy',
          from.location,
          to.via(to.port, await to.sasFor({ seconds: 300 })),
        ),
      ),
    ).toEqual(['credential-expiring']);
  });

  test('a new SAS that is edited into the set while its extraction is paused', async () => {
    const [staging, large] = [await newStore('azure'), blob('large', 44 * MIB)];
    const proxy = await faultProxy(staging.port);
    const sas = await staging.sasFor({ seconds: 3600 });
    const admin = await machineWithSet(
      writeTree(tempFolder(), { large: large.bytes }),
      staging.via(proxy.port, sas),
    );
    let parts = 0;
    // After three parts the service's clock jumps past the end of the first SAS.
    const date = new Date(Date.now() + 3700_000).toUTCString();
    proxy.rule = async (request, forward) => {
      if (isPartUpload(request)) parts++;
      if (parts <= 3) return undefined;
      const answer = request.url.includes(sas)
        ? errorAnswer(403, 'AuthenticationFailed')
        : await forward();
      return { ...answer, headers: { ...answer.headers, date } };
    };
    const run = admin.start('extract', 'site', '--json');
    await until(() => run.output.stderr.includes('credential-renewal'));
    await admin.ok('set', 'edit', 'site', '--staging', staging.via(proxy.port));
    expect((await run.report()).status).toBe('complete');
    expect(
      proxy.requests.filter((request) => isPartUpload(request) && request.status === 201),
    ).toHaveLength(6);
    expect(await staging.hashes('blobs/')).toEqual(selfNamed([large]));
  });
});

test('a SAS reaches no output, log, state file or staged object', async () => {
  const [source, staging, admin] = [await newStore('azure'), await newStore('azure'), machine()];
  await source.put('a.txt', 'a');
  const proxy = await faultProxy(source.port);
  const outputs = [
    await admin.run(
      'set',
      'create',
      'site',
      '--source',
      source.via(proxy.port),
      '--staging',
      staging.location,
    ),
    await admin.run('extract', 'site', '--json'),
    await admin.run('set', 'list', '--json'),
    await admin.run('precopy', 'a', 'b', staging.location, '--json'),
    await admin.run('extract', staging.location),
  ];
  proxy.rule = ({ url }) => ({
    status: 400,
    headers: {},
    body: `<Error><Code>Echo</Code><Message>${url.replaceAll('&', '&amp;')}</Message></Error>`,
  });
  outputs.push(await admin.run('extract', 'site'));
  expect(outputs.map(({ exit }) => exit)).toEqual([0, 0, 0, 2, 2, 1]);

  const staged = await Promise.all((await staging.keys()).map(staging.get));
  const everything = [JSON.stringify(outputs), admin.stateText(), ...staged].join('\n');
  for (const signature of [source, staging].map(({ sas }) => new URLSearchParams(sas).get('sig'))) {
    for (const form of [signature, encodeURIComponent(signature)])
      expect(everything).not.toContain(form.slice(0, 20));
  }

  writeFileSync(path.join(admin.state, 'secret.key'), Buffer.alloc(32));
  expect(codesOf(await admin.json('extract', 'site'))).toEqual(['state-unusable']);
  await admin.ok('set', 'edit', 'site', '--source', source.location, '--staging', staging.location);
  await admin.ok('extract', 'site');
});
