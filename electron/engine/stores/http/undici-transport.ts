import tls from 'node:tls';
import type { Dispatcher } from 'undici';
import { KIB } from '../../units.ts';
import type { Pacer } from '../bandwidth.ts';
import { StoreError } from '../store-error.ts';
import type { HttpRequest, HttpResponse, NetworkSettings, Transport } from './transport.ts';

/** The stall timer restarts with each slice written, so a slow upload is not taken for a dead one. */
const UNPACED_SLICE = 256 * KIB;

export function createTransport(settings: NetworkSettings): Transport {
  const dispatchers = new Map<string, Promise<Dispatcher>>();
  return {
    async send(request, signal) {
      let dispatcher = dispatchers.get(request.origin);
      if (!dispatcher) {
        dispatcher = createDispatcher(request.origin, settings);
        dispatchers.set(request.origin, dispatcher);
      }
      const ready = await dispatcher;
      try {
        return await exchange(ready, request, signal ?? new AbortController().signal);
      } catch (error) {
        signal?.throwIfAborted();
        throw explainFailure(error as NodeJS.ErrnoException, request.origin);
      }
    },
    async close() {
      await Promise.allSettled(
        [...dispatchers.values()].map(async (each) => (await each).destroy()),
      );
    },
  };
}

async function createDispatcher(origin: string, settings: NetworkSettings): Promise<Dispatcher> {
  const { EnvHttpProxyAgent } = await import('undici');
  const proxy = (await settings.proxyFor(origin)) ?? '';
  const usesTls = [origin, proxy].some((address) => address.startsWith('https:'));
  const trust = usesTls
    ? { secureContext: tls.createSecureContext({ ca: trusted(settings) }) }
    : {};
  return new EnvHttpProxyAgent({
    httpProxy: proxy,
    httpsProxy: proxy,
    noProxy: settings.noProxy,
    // Proxies commonly allow CONNECT to port 443 alone.
    proxyTunnel: false,
    connect: trust,
    requestTls: trust,
    proxyTls: trust,
    headersTimeout: settings.stallMilliseconds,
    bodyTimeout: settings.stallMilliseconds,
  });
}

function trusted(settings: NetworkSettings): string[] {
  // Node 20 cannot read the system's certificates.
  const system = 'getCACertificates' in tls ? tls.getCACertificates('system') : [];
  return [...tls.rootCertificates, ...system, ...settings.extraCertificates()];
}

async function exchange(
  dispatcher: Dispatcher,
  { method, origin, path, headers, body, bandwidth }: HttpRequest,
  signal: AbortSignal,
): Promise<HttpResponse> {
  const sliced = body && body.length > (bandwidth ? 0 : UNPACED_SLICE);
  const response = await dispatcher.request({
    method,
    origin,
    path,
    headers: sliced ? { ...headers, 'content-length': String(body.length) } : headers,
    // undici takes an async iterable, which its types leave out.
    body: sliced ? (slices(body, bandwidth?.sending, signal) as unknown as Buffer) : body,
    signal,
  });
  const chunks: Buffer[] = [];
  for await (const chunk of response.body as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if (bandwidth) await bandwidth.receiving.take(chunk.length, signal);
  }
  const received: HttpResponse['headers'] = {};
  for (const [name, value] of Object.entries(response.headers)) {
    received[name] = Array.isArray(value) ? value.join(',') : value;
  }
  return { status: response.statusCode, headers: received, body: Buffer.concat(chunks) };
}

async function* slices(
  body: Buffer,
  pacer: Pacer | undefined,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  const size = pacer?.sliceSize ?? UNPACED_SLICE;
  for (let offset = 0; offset < body.length; offset += size) {
    const slice = body.subarray(offset, offset + size);
    await pacer?.take(slice.length, signal);
    yield slice;
  }
}

function explainFailure(error: NodeJS.ErrnoException, origin: string): StoreError {
  const code = error.code ?? '';
  const reason = error.message || code;
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
    return new StoreError(
      'intercepted',
      `The certificate of ${origin} is not trusted: ${reason}.`,
      {
        remedy:
          'If the store or a proxy uses a private authority, trust it: crossdock settings set ca-file FILE.',
      },
    );
  }
  if (code.startsWith('ERR_SSL_')) {
    return new StoreError('intercepted', `TLS with ${origin} failed (${code}).`, {
      remedy: 'Check the port, and whether the endpoint speaks http rather than https.',
    });
  }
  if (/^Proxy .*\(40\d\)/.test(reason)) {
    return new StoreError('intercepted', `The proxy refused the way to ${origin}: ${reason}.`, {
      remedy: 'Put the user and password in the proxy setting, or have the proxy allow this host.',
    });
  }
  if (code === 'UND_ERR_INVALID_ARG') {
    return new StoreError('rejected', `The request to ${origin} cannot be sent: ${reason}.`);
  }
  const stalled = code === 'UND_ERR_BODY_TIMEOUT' || code === 'UND_ERR_HEADERS_TIMEOUT';
  return new StoreError(
    'unreachable',
    stalled ? `The connection to ${origin} stalled.` : `Cannot reach ${origin}: ${reason}.`,
  );
}
