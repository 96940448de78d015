import type { RunItem } from '../../shared/runs.ts';
import { countOf } from '../../shared/wording.ts';
import type { Engine } from '../engine/engine.ts';
import type { Addition } from './follow-run.ts';
import { itemLine } from './report-lines.ts';

/** Of each kind of change, so that a thousand additions cannot hide one deletion. */
const SAMPLE = { json: 100, printed: 20 };

/** The first of a run's items, to go with its result. */
export async function itemSample(engine: Engine, run: string): Promise<Addition> {
  const groups = new Map<string, RunItem[]>();
  let itemCount = 0;
  for await (const item of engine.readItems(run)) {
    itemCount++;
    const kind = 'change' in item ? item.change : '';
    const group = groups.get(kind) ?? [];
    if (group.length < SAMPLE.json) group.push(item);
    groups.set(kind, group);
  }
  const printed = [...groups.values()].flatMap((group) => group.slice(0, SAMPLE.printed));
  const rest = itemCount - printed.length;
  return {
    fields: { items: [...groups.values()].flat(), itemCount },
    lines: [
      ...printed.map(itemLine),
      ...(rest > 0 ? [`${countOf(rest, 'more item')}: crossdock runs ${run} --items`] : []),
    ],
  };
}
