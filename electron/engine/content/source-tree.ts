import { posix } from 'node:path';
import type { TreeLevel } from '../../../shared/sets.ts';
import { explain } from '../runs/explain.ts';
import { inSession, INTERACTIVE, type Services } from '../services.ts';
import { detectKind, sourceKind } from '../sources/kinds.ts';
import { isNodePath } from '../staging/node.ts';
import type { Location } from '../stores/location.ts';
import { SECOND } from '../units.ts';
import { requireSource } from './set-stores.ts';
import { invalidInput } from '../../../shared/findings.ts';

/** Nobody is looking any more. */
const IDLE_AFTER = 10 * SECOND;

interface Measuring {
  level: Promise<TreeLevel>;
  idle: NodeJS.Timeout;
  stop: AbortController;
}

/** A source, one folder at a time. Names come at once, and sizes grow for as long as they are asked for. */
export class SourceTree {
  readonly #services: Services;
  readonly #levels = new Map<string, Measuring>();

  constructor(services: Services) {
    this.#services = services;
  }

  /** The source of the `set` is opened with the credential that was saved with it. */
  level({ source, path, set }: { source: string; path: string; set?: string }): Promise<TreeLevel> {
    if (!isNodePath(path))
      throw invalidInput(`"${path}" is not a path.`, "Write it from the source's root.", 'path');
    const { sets, locate } = this.#services;
    const saved = set === undefined ? undefined : sets.find(set)?.source;
    const location = saved?.label === source ? sets.unseal(saved) : locate(source);
    const key = JSON.stringify([location.text, path]);
    const known = this.#levels.get(key);
    known?.idle.refresh();
    if (known) return known.level;
    const stop = new AbortController();
    const forget = (): void => {
      stop.abort();
      clearTimeout(idle);
      this.#levels.delete(key);
    };
    const idle = setTimeout(forget, IDLE_AFTER).unref();
    const level = this.#measure(location, path, stop.signal);
    level.catch(forget);
    this.#levels.set(key, { level, idle, stop });
    return level;
  }

  close(): void {
    for (const { stop } of this.#levels.values()) stop.abort();
  }

  /** Resolves once the names are known, and goes on adding to the sizes. */
  #measure(location: Location, path: string, signal: AbortSignal): Promise<TreeLevel> {
    return new Promise((resolve, reject) => {
      const level: TreeLevel = {
        children: [],
        files: 0,
        bytes: 0,
        truncated: false,
        measured: false,
      };
      inSession(this.#services, INTERACTIVE, async (session) => {
        await requireSource(location);
        const store = await session.open(location, 'source');
        const stem = path === '/' ? '/' : `${path}/`;
        const { folders, files, truncated } = await store.listLevel(stem.slice(1), signal);
        const { compare } = new Intl.Collator(undefined, { numeric: true });
        level.truncated = truncated;
        level.children = [folders, files].flatMap((names) =>
          names
            .filter((name) => isNodePath(`/${name}`) && name !== '')
            .sort(compare)
            .map((name) => ({
              name,
              path: posix.join(path, name),
              isFolder: names === folders,
              files: 0,
              bytes: 0,
            })),
        );
        resolve(level);
        const byName = new Map(level.children.map((child) => [child.name, child]));
        const source = sourceKind(detectKind(location)).open(location, store);
        for await (const events of source.scan({ paths: [path], excludes: () => false }, signal)) {
          for (const event of events) {
            if (event.type !== 'item' || !event.content) continue;
            for (const total of [
              level,
              byName.get(event.node.path.slice(stem.length).split('/', 1).join()),
            ]) {
              if (!total) continue;
              total.files++;
              total.bytes += event.content.size;
            }
          }
        }
        level.measured = true;
      }).catch((error: unknown) => {
        level.problem = explain(error);
        reject(error instanceof Error ? error : new Error(String(error)));
      });
    });
  }
}
