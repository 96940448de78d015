import { otherSide } from '../../../../shared/live.ts';
import type { Found } from './application.ts';
import {
  bind,
  doubtsOf,
  forget,
  isUnderWay,
  merge,
  observe,
  writeExistence,
  type Clash,
  type Entity,
} from './entity.ts';
import { Busy, type Hold } from './hold.ts';
import type { Kind } from './model.ts';
import type { Entities } from './store/entities.ts';

/** Gives the entity this record, and takes in another entity that has it already. False if that one is paired elsewhere. */
export async function pair(
  entities: Entities,
  entity: Entity,
  { side }: Pick<Hold, 'side'>,
  { id, fields }: Found,
): Promise<boolean> {
  const other = await entities.byId(entity.type, side, id);
  if (other?.uid === entity.uid) return true;
  if (!other) {
    bind(entity, side, id, fields);
    return true;
  }
  const { id: partner, calls } = other.copies[otherSide(side)];
  if (partner !== null) return false;
  if (
    other.copies[side].calls.some(isUnderWay) ||
    calls.some((call) => call.verb !== null || isUnderWay(call))
  )
    throw new Busy();
  merge(entity, other, side);
  await entities.remove(other.uid, entity.uid);
  return true;
}

/** Forgets the doubts that were settled when the reading began, as it has shown all that came of them. */
function settle({ copies }: Entity, { side }: Hold, began: number): void {
  const copy = copies[side];
  copy.calls = copy.calls.filter(({ settlesAt = Infinity }) => settlesAt > began);
  for (const doubt of doubtsOf(copy)) doubt.hasBeenSought = true;
}

function observeGone(entity: Entity, { side }: Hold): Clash[] {
  const copy = entity.copies[side];
  const deletes = doubtsOf(copy).filter(({ verb }) => verb === 'delete');
  const own = deletes.find(({ by }) => by === 'user');
  const clashes = own ? writeExistence(entity, own, side, false) : [];
  if (deletes.length === 0 && entity.exists.value)
    copy.dead = `It has gone from the ${side}, past the proxy. A retry makes it again.`;
  forget(copy);
  return clashes;
}

/** Reads the record on the held side, and takes in what has become of it. */
export async function look(hold: Hold, kind: Kind): Promise<Found | undefined> {
  const began = Date.now();
  const found = await hold.scene.apps[hold.side].get(kind, hold.entity.copies[hold.side].id ?? '');
  await hold.update((entity) => {
    const clashes = found ? observe(entity, hold.side, found.fields) : observeGone(entity, hold);
    settle(entity, hold, began);
    return clashes;
  });
  return found;
}

/** Looks for a record whose id on the held side is not known, by the keys that it may have there. */
export async function seek(hold: Hold, kind: Kind, keys: string[]): Promise<void> {
  const [began, app] = [Date.now(), hold.scene.apps[hold.side]];
  const candidates: Found[] = [];
  for (const { located } of doubtsOf(hold.entity.copies[hold.side]))
    if (located !== undefined)
      candidates.push(...[await app.get(kind, located)].filter((each) => each !== undefined));
  // A list may show less of a record than there is.
  for (const key of new Set(keys))
    for (const { id } of await app.withKey(kind, key))
      candidates.push(...[await app.get(kind, id)].filter((each) => each !== undefined));
  await hold.update(async (entity, _, entities) => {
    const copy = entity.copies[hold.side];
    for (const found of candidates)
      if (copy.id !== null || (await pair(entities, entity, hold, found))) break;
    if (
      copy.id === null &&
      doubtsOf(copy).some(
        ({ verb, key, settlesAt = 0 }) => verb === 'create' && key === null && settlesAt <= began,
      )
    )
      copy.dead = `A record with no key may have been made in the ${hold.side}, and cannot be looked up. Look for it there before a retry.`;
    copy.formerKey = null;
    settle(entity, hold, began);
    return [];
  });
}
