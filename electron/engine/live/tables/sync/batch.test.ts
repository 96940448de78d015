import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { UNCHANGED } from '../source.ts';
import { Batch, layoutsOf } from './batch.ts';

const table = { key: ['id'], columns: ['id', 'small', 'large'].map((name) => ({ name })) };
const key = fc.constantFrom(...'abcd');
const step = fc.record({
  kind: fc.constantFrom('write', 'write', 'move', 'delete', 'truncate'),
  id: key,
  to: key,
  small: fc.option(fc.nat().map(String)),
  large: fc.oneof(fc.constant(UNCHANGED), fc.option(fc.nat().map(String))),
});

/** Takes a step in the source, and gives what the log would say of it. */
function take(source, { kind, id, to, small, large }) {
  const old = source.get(id);
  if (kind === 'truncate') return (source.clear(), 'truncate');
  if (kind === 'delete') return source.delete(id) && { before: [id], after: null };
  if (!old && large === UNCHANGED) return false;
  const now = kind === 'move' && old ? to : id;
  if (now !== id && source.has(now)) return false;
  source.delete(id);
  source.set(now, [now, small, large === UNCHANGED ? old[2] : large]);
  return { before: old ? [id] : null, after: [now, small, large] };
}

test("a batch's outcomes, in any order, leave the target as the source is", () =>
  fc.assert(
    fc.property(fc.array(fc.array(step)), fc.boolean(), (batches, reversed) => {
      const [source, target] = [new Map(), new Map()];
      for (const steps of batches) {
        const batch = new Batch(layoutsOf([table], []));
        for (const change of steps.map((each) => take(source, each)))
          if (change === 'truncate') batch.truncate(table);
          else if (change) batch.add({ kind: 'row', table, ...change });
        if (batch.truncated.has(table)) target.clear();
        const outcomes = [...(batch.outcomes.get(table) ?? [])];
        for (const [id, { kind, row }] of reversed ? outcomes.reverse() : outcomes) {
          if (kind === 'absent') target.delete(id);
          else if (kind === 'unknown') target.set(id, source.get(id));
          else
            target.set(
              id,
              row.map((value, at) => (value === UNCHANGED ? target.get(id)[at] : value)),
            );
        }
        expect(target).toEqual(source);
      }
    }),
  ));
