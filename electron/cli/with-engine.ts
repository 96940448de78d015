import type { Engine } from '../engine/engine.ts';

/** The engine is loaded only for a command that needs it, which keeps `--help` quick. */
export async function withEngine(
  work: (engine: Engine) => Promise<void>,
  setup: { queue?: string } = {},
): Promise<void> {
  const engine = new (await import('../engine/engine.ts')).Engine(setup);
  try {
    await work(engine);
  } finally {
    await engine.close();
  }
}
