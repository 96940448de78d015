import pg from 'pg';
import { SECOND } from '../units.ts';

/** Where the library itself gives up on signing in, it leaves the socket open, and the process with it. */
class ClosingClient extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    this.connection.on('error', () => this.connection.stream.destroy());
    this.on('error', () => undefined);
  }
}

/** A connection that drops fails its next query, and that is where it is dealt with. */
export const openPool = (config: pg.PoolConfig): pg.Pool =>
  new pg.Pool({
    Client: ClosingClient,
    application_name: 'crossdock',
    connectionTimeoutMillis: 10 * SECOND,
    keepAlive: true,
    ...config,
  }).on('error', () => undefined);
