import { once } from 'node:events';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** As much as one connection may have under way in one direction, like a TCP window. */
const WINDOW_BYTES = 2 ** 20;

/** A loopback proxy with a round trip, and a rate in each direction that all its connections share. */
export async function slowLink(upstreamPort, { roundTripMilliseconds, bytesASecond = Infinity }) {
  function direction() {
    let freeAt = 0;
    return (from, to) => {
      let [delivered, underWay] = [Promise.resolve(), 0];
      from.on('data', (chunk) => {
        freeAt = Math.max(freeAt, performance.now()) + (chunk.length / bytesASecond) * 1000;
        const due = freeAt + roundTripMilliseconds / 2;
        if ((underWay += chunk.length) > WINDOW_BYTES) from.pause();
        delivered = delivered.then(async () => {
          const wait = due - performance.now();
          if (wait > 0) await sleep(wait);
          to.write(chunk);
          if ((underWay -= chunk.length) <= WINDOW_BYTES) from.resume();
        });
      });
      from.on('error', () => to.destroy()).on('close', () => delivered.then(() => to.end()));
    };
  }
  const [up, down] = [direction(), direction()];
  const server = net.createServer({ noDelay: true }, (client) => {
    const upstream = net.connect({ host: '127.0.0.1', port: upstreamPort, noDelay: true });
    up(client, upstream);
    down(upstream, client);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server.address().port;
}
