import { Worker } from 'node:worker_threads';
import type { Failure } from '../../shared/contract.ts';
import { explain } from '../engine/runs/explain.ts';
import { keepHeapSmall, YOUNG_GENERATION } from '../engine/heap.ts';
import type { Host } from '../engine/services.ts';
import { MIB } from '../engine/units.ts';
import type { Handler } from './handler.ts';
import { relay, type PlainRequest, type PlainResponse, type WorkerSetup } from './relay.ts';

export interface EngineThread {
  /** Never rejects: a custom protocol would show that as a bare network failure. */
  fetch: Handler;
  /** Stops the thread's runs, so that they end as stopped and release their locks. */
  close(): Promise<void>;
}

/** Runs the engine off the main thread, so that hashing and SQLite never freeze a window. */
export async function startEngineThread(workerFile: URL, host: Host): Promise<EngineThread> {
  const workerData: WorkerSetup = { hostAbilities: Object.keys(host) };
  keepHeapSmall();
  const resourceLimits = { maxYoungGenerationSizeMb: YOUNG_GENERATION / MIB };
  const worker = new Worker(workerFile, { workerData, resourceLimits });
  const engine = relay(worker, host);
  worker.on('error', (error: Error) => {
    engine.abandon(error);
  });
  await engine.call('open').catch(async (error: unknown) => {
    await worker.terminate();
    throw error;
  });

  return {
    async fetch(request) {
      try {
        const { url, method } = request;
        const plain: PlainRequest = {
          url,
          method,
          body: method === 'POST' ? await request.arrayBuffer() : null,
        };
        const { body, ...init } = await engine.call<PlainResponse>('fetch', plain);
        return new Response(body, init);
      } catch (error) {
        return Response.json({ error: explain(error) } satisfies Failure, { status: 500 });
      }
    },
    async close() {
      await engine.call('close').finally(() => worker.terminate());
    },
  };
}
