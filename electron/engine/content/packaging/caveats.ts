import { finding, type Finding } from '../../../../shared/findings.ts';
import { policyOf } from '../../../../shared/jcr.ts';
import { countOf } from '../../../../shared/wording.ts';
import type { Paths } from '../../targets/oak/delta.ts';
import { referencesOf, type Packed } from '../../targets/oak/packable.ts';
import type { Shipment } from './shipment.ts';

/** Reports what a delivery leaves out, and what it does at the target that its counts do not show. */
export async function reportCaveats(shipment: Shipment): Promise<void> {
  const { packable, delta, run } = shipment;
  await packable.forEach((packed) => {
    reportOmission(packed, shipment);
    for (const each of caveatsOf(packed, shipment)) run.report(each);
  }, run.signal);

  const sumUp = async (
    tables: [Paths, (path: string) => boolean][],
    say: (count: number, first: string) => Finding,
  ): Promise<void> => {
    let [count, first] = [0, ''];
    for (const [paths, matters] of tables)
      await paths.forEach(({ path }) => {
        if (matters(path) && count++ === 0) first = path;
      }, run.signal);
    if (count > 0) run.report({ ...say(count, first), path: first });
  };
  await sumUp([[delta.removals, (path) => delta.isRebuilt(path)]], (count, first) =>
    finding(
      'rebuilt-at-target',
      `The packages remove ${countOf(count, 'moved or recreated subtree')} and add the source's again, starting with ${first}. Whatever else the target has there is lost.`,
    ),
  );
  await sumUp(
    [
      [delta.policies, () => true],
      [delta.removals, (path) => policyOf(path) === path],
    ],
    (count, first) =>
      finding(
        'access-replaced',
        `The packages replace or remove ${countOf(count, 'access control list')}, starting with ${first}. Entries that only the target has there are lost.`,
      ),
  );
}

function reportOmission(
  { path, leftOut, follows, trouble }: Packed,
  { run, account }: Shipment,
): void {
  const reason = leftOut ?? trouble;
  if (!reason) return;
  if (reason.severity === 'error') run.item({ change: 'failed', path });
  account.result[reason.severity === 'error' ? 'failed' : 'leftOut']++;
  if (reason.code === 'versions-not-packaged') run.notice(reason);
  else if (!follows) run.report(reason);
}

function* caveatsOf(
  { path, node, principal }: Packed,
  { packable, delta, plan }: Shipment,
): Generator<Finding> {
  if (!node) return;
  if (referencesOf(node).some((id) => packable.pathOf(id) === undefined) && plan.holds(path))
    yield finding('reference-outside', `${path} refers to a node that the packages do not hold.`, {
      path,
    });
  if ((!principal && node.id === undefined) || !delta.changed.at(path)) return;
  if (principal)
    yield finding(
      'not-packaged',
      `${path} has changed, but a package only ever adds members to a user or group that exists.`,
      { path },
    );
  else if (delta.ledger.at(path)?.id !== node.id)
    yield finding(
      'not-packaged',
      `${path} has gained a jcr:uuid, and gets another at the target, where references to it lead nowhere.`,
      { path },
    );
}
