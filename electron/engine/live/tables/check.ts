import { finding, type Finding } from '../../../../shared/findings.ts';
import { countOf, formatNumber } from '../../../../shared/wording.ts';
import { NO_PRIMARY } from './cutover.ts';
import { carrierOf, type Route } from './mapping/routes.ts';
import type { Scene } from './scene.ts';
import type { Misfit } from './source.ts';
import { preflight } from './sync/prepare.ts';
import { foreignKeysOf, statementFor } from './target/rules.ts';

const NAMES_LISTED = 30;

const listed = (names: string[]): string =>
  names.slice(0, NAMES_LISTED).join(', ') +
  (names.length > NAMES_LISTED ? `, and ${formatNumber(names.length - NAMES_LISTED)} more` : '');

/** What the admin has to carry by hand, and the tables that wait for the cutover. */
export function caveats({ catalog, routes, set, source }: Scene): Finding[] {
  const ofRoute = (route: Route): Finding[] => {
    const { table, id } = route;
    const lost = [
      ...table.notCarried,
      ...table.rules.flatMap((rule) =>
        statementFor(route, rule)
          ? []
          : `the ${rule.kind === 'check' ? 'check' : 'index'} ${rule.name}`,
      ),
      ...foreignKeysOf(route, set.mapping.foreignKeys === false ? [] : routes).flatMap(
        ({ name, clause }) => (clause ? [] : `the foreign key ${name}`),
      ),
    ];
    return [
      lost.length > 0 &&
        finding('not-carried', `Not carried to ${id}: ${listed(lost)}.`, { path: id }),
      table.key.length === 0 &&
        finding(
          'table-keyless',
          `${table.id} has no key, so it is copied during the cutover, while writes are stopped.`,
          {
            path: table.id,
            remedy: `To have it followed, run on the source: ${source.keyFor(table)}`,
          },
        ),
    ].filter((each) => each !== false);
  };
  return [
    ...catalog.notCarried.map(({ kind, names }) =>
      finding('not-carried', `Not carried: ${countOf(names.length, kind)} (${listed(names)}).`),
    ),
    ...routes.flatMap(ofRoute),
  ];
}

function findingFor(
  { set, routes }: Scene,
  route: Route,
  { kind, name, rows, fix }: Misfit,
): Finding | undefined {
  const { id: path } = route.table;
  const some = countOf(rows, 'row');
  if (kind === 'orphan') {
    const isCarried =
      set.mapping.foreignKeys !== false &&
      foreignKeysOf(route, routes).some((key) => key.name === name && key.clause);
    if (!isCarried) return undefined;
    const remedy = `Correct them, or set foreignKeys: false in the mapping. To see them, run on the source: ${fix}`;
    return finding('value-refused', `${path} breaks its foreign key ${name} in ${some}.`, {
      path,
      remedy,
    });
  }
  const column = carrierOf(route, name);
  if (!column?.from || column.type.toLowerCase() === 'bytea') return undefined;
  const message = `${path}.${name} has ${kind === 'nul' ? 'a NUL character' : 'a zero or impossible date'} in ${some}`;
  if (route.conversions.has(column.from))
    return finding('values-altered', `${message}, which the mapping changes.`, { path });
  const policy =
    kind === 'nul' ? 'nul: strip, nul: replace or type: bytea' : 'zeroDates: null or a date';
  return finding('value-refused', `${message}, which PostgreSQL refuses.`, {
    path,
    // The filter is SQL for the target, so the source cannot say whether these rows pass it.
    severity: route.where ? 'warning' : 'error',
    remedy: `Set ${policy} in the mapping, or run on the source: ${fix}`,
  });
}

/** Says what would go wrong. It changes nothing in any database. */
export async function check(scene: Scene): Promise<void> {
  const { run, source, routes } = scene;
  const { work } = run.progress;
  const tables = [...new Set(routes.map(({ table }) => table))];
  const found = await preflight(scene);
  run.enter('reading');
  [work.items, work.itemsDone] = [tables.length, 0];
  for (const table of tables) {
    await scene.pace.admit(0);
    for (const misfit of await source.survey(table))
      for (const route of routes)
        found.push(
          ...[route.table === table && findingFor(scene, route, misfit)].filter(
            (each) => typeof each === 'object',
          ),
        );
    work.itemsDone++;
  }
  if (source.lacksPrimary) found.push(NO_PRIMARY);
  for (const each of new Map(
    [...found, ...caveats(scene)].map((one) => [one.message + one.remedy, one]),
  ).values())
    run.report(each);
}
