import { otherSide, SIDES, type Side } from '../../../../shared/live.ts';
import type { Found } from './application.ts';
import { forget, nextNumber, same, writeField } from './entity.ts';
import { adopt, Busy, Hold, wanted } from './hold.ts';
import { look, pair } from './look.ts';
import type { Kind } from './model.ts';
import { replay } from './replay.ts';
import type { Scene } from './scene.ts';

/**
 * A field that has changed past the proxy wins, and otherwise the preferred side does. It never deletes, so a
 * record that the preferred side has lost is left. Resolves to whether both sides have taken all that was sent.
 */
export async function repair(
  scene: Scene,
  kind: Kind,
  found: Record<Side, Found | undefined>,
  fields: string[],
  preferred: Side,
): Promise<boolean> {
  const first = found[preferred] ? preferred : otherSide(preferred);
  const [second, { uid, copies }] = [
    otherSide(first),
    await adopt(scene, kind, first, found[first] as Found),
  ];
  if (first !== preferred && copies[second].id !== null) return false;
  const bypassed = (side: Side, field: string): boolean =>
    copies[side].id !== null && !same(found[side]?.fields[field], copies[side].seen[field]);
  try {
    for (const side of [second, first]) {
      const hold = await Hold.take(scene, side, (entities) => entities.byUid(uid), scene.timeout);
      if (!hold) return false;
      try {
        const there = found[side];
        await hold.update(async (entity, _, entities) => {
          if (there && entity.copies[side].id === null) await pair(entities, entity, hold, there);
          if (!there && entity.copies[side].id === copies[side].id) forget(entity.copies[side]);
          return [];
        });
        if (hold.entity.copies[side].id !== null) await look(hold, kind);
      } finally {
        await hold.release(false, (entity) => {
          const { seen, numbers } = entity.copies[first];
          Object.assign(entity.copies[side], { dead: null, attempts: 0, notBefore: 0 });
          if (side !== first) return [];
          wanted(entity);
          for (const field of fields)
            if (!bypassed(second, field) || bypassed(first, field)) {
              // A user's write that has come since is on its way, and stands.
              const isBehind =
                (numbers[field] ?? 0) < (entity.fields[field]?.number ?? 0) &&
                !bypassed(second, field);
              if (!isBehind)
                writeField(entity, field, {
                  value: seen[field] ?? null,
                  number: nextNumber(entity),
                  from: first,
                });
            }
          return [];
        });
      }
    }
  } catch (error) {
    if (error instanceof Busy) return false;
    throw error;
  }
  return (await Promise.all(SIDES.map((side) => replay(scene, uid, side, scene.timeout)))).every(
    (outcome) => outcome === 'done',
  );
}
