import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { invalidInput } from '../../shared/findings.ts';
import { parseServer } from '../engine/connections/normalise.ts';
import { explain } from '../engine/runs/explain.ts';
import { inField } from '../engine/stores/parse-location.ts';
import { warn } from './output.ts';

/** Answers GET /metrics on `port` or `host:port`, by default on loopback alone. Resolves to what stops it. */
export async function serveMetrics(
  typed: string,
  text: () => Promise<string>,
): Promise<() => void> {
  const given = typed.trim();
  const { host, port } = inField('metrics', () =>
    parseServer(/^:?\d+$/.test(given) ? `127.0.0.1:${given.replace(':', '')}` : given),
  );
  // Scrapes that overlap share one answer, so that they cannot pile up sessions in the databases.
  let answer: Promise<string> | undefined;
  const server = createServer((request, response) => {
    if (request.method !== 'GET' || request.url?.split('?')[0] !== '/metrics') {
      response.writeHead(404).end();
      return;
    }
    (answer ??= text().finally(() => (answer = undefined))).then(
      (body) =>
        response
          .writeHead(200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' })
          .end(body),
      (error: unknown) =>
        response.writeHead(503, { 'content-type': 'text/plain' }).end(explain(error).code),
    );
  });
  if (port === undefined)
    throw invalidInput(`"${given}" names no port.`, 'Write it like 9464 or 10.0.0.5:9464.');
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw invalidInput(
      `Metrics cannot be served on ${given} (${(error as NodeJS.ErrnoException).code ?? ''}).`,
      'Choose another port.',
    );
  });
  warn([
    `Metrics: http://${host.includes(':') ? `[${host}]` : host}:${String((server.address() as AddressInfo).port)}/metrics`,
  ]);
  return () => {
    server.close().closeAllConnections();
  };
}
