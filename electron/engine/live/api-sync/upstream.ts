import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import type { Readable } from 'node:stream';
import { tlsOptions, type Link } from '../link.ts';

export interface Outgoing {
  method: string;
  url: string;
  /** Names and values in turn. */
  headers: string[];
}

export interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  rawHeaders: string[];
  body: Buffer;
}

/** No whole answer has come. */
export class NoAnswer extends Error {
  /** False if the request cannot have arrived. */
  readonly mayHaveArrived: boolean;

  constructor(origin: string, { code, syscall, message }: NodeJS.ErrnoException) {
    super(`${origin} did not answer (${code ?? message})`);
    this.mayHaveArrived =
      code !== 'ECONNREFUSED' && syscall !== 'connect' && syscall !== 'getaddrinfo';
  }
}

/** Undefined once it is over the limit. The rest is then left unread. */
export function bodyOf(stream: Readable, limit: number): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const take = (chunk: Buffer): void => {
      if ((size += chunk.length) <= limit) chunks.push(chunk);
      else resolve(void stream.off('data', take).pause());
    };
    stream
      .on('data', take)
      .on('error', reject)
      .on('end', () => {
        resolve(Buffer.concat(chunks));
      });
  });
}

/** One application. Whatever a request says, it is sent to this origin, and no redirect is followed. */
export class Upstream {
  readonly origin: string;
  readonly host: string;
  readonly #options: https.RequestOptions;
  readonly #agent: http.Agent;
  readonly #limits: { timeout: number; bytes: number };

  constructor(
    origin: string,
    link: Pick<Link, 'extraCertificates'>,
    limits: { timeout: number; bytes: number },
  ) {
    const { protocol, hostname, host, port } = new URL(origin);
    const name = hostname.replace(/^\[|\]$/g, '');
    // A connection is let go before the usual five seconds after which a server closes it.
    const pooling = { keepAlive: true, timeout: 4000 };
    this.origin = origin;
    this.host = host;
    this.#limits = limits;
    this.#agent =
      protocol === 'https:'
        ? new https.Agent({
            ...pooling,
            ...tlsOptions({ tls: 'verify-full' }, link),
            servername: isIP(name) ? '' : name,
          })
        : new http.Agent(pooling);
    this.#options = { protocol, hostname: name, port, agent: this.#agent };
  }

  open({ method, url, headers }: Outgoing): http.ClientRequest {
    return (this.#options.protocol === 'https:' ? https : http).request({
      ...this.#options,
      method,
      path: url,
      headers,
    });
  }

  async exchange(outgoing: Outgoing, body: Buffer): Promise<Answer> {
    const request = this.open({
      ...outgoing,
      headers: [
        ...outgoing.headers,
        ...(outgoing.method === 'GET' ? [] : ['content-length', String(body.length)]),
      ],
    });
    const timer = setTimeout(() => request.destroy(new Error('timed out')), this.#limits.timeout);
    try {
      return await new Promise<Answer>((resolve, reject) => {
        const take = async (response: IncomingMessage): Promise<Answer> => {
          const whole = await bodyOf(response, this.#limits.bytes);
          if (!whole) throw new Error('the answer is too large');
          return {
            status: response.statusCode ?? 0,
            headers: response.headers,
            rawHeaders: response.rawHeaders,
            body: whole,
          };
        };
        request
          .on('error', reject)
          .on('response', (response) => void take(response).then(resolve, reject));
        request.end(body);
      });
    } catch (error) {
      request.destroy();
      throw new NoAnswer(this.origin, error as NodeJS.ErrnoException);
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.#agent.destroy();
  }
}
