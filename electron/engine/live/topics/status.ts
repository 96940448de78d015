import { Problem, type Finding } from '../../../../shared/findings.ts';
import { otherSide, sum } from '../../../../shared/live.ts';
import type { GroupStatus, TopicSetStatus, TopicStatus } from '../../../../shared/topics.ts';
import { offsetsOn, tracksOf } from './copy/tracks.ts';
import { groupedBy, type Cluster } from './kafka/cluster.ts';
import type { Ledger } from './ledger.ts';
import { nextAction } from './next-action.ts';
import { liveRuns, liveWorkers } from './presence.ts';
import { readersOf, readersOn, type Reader } from './readers.ts';
import { movedTopics, type Clusters } from './scene.ts';
import { groupSurprises, newTopicsIn, topicSurprises } from './surprises.ts';
import type { TopicSet } from './topic-set-store.ts';

type Parts = Pick<TopicSetStatus, 'topics' | 'groups' | 'findings'>;

/** As much as the ledger alone can say. */
function recorded(set: TopicSet, ledger: Ledger): Parts {
  const [topics, groups] = [
    ledger.all('topic').filter(([, { legs }]) => legs.length > 0),
    ledger.all('group'),
  ];
  const halts = [...topics, ...groups, ...ledger.all('producers')].flatMap(
    ([, { halted }]) => halted ?? [],
  );
  return {
    topics: topics.map(([name, { legs, halted }]) => ({
      name,
      target: set.target.label,
      producers: otherSide(legs.at(-1)?.to ?? 'target'),
      halted: halted !== null,
      lag: null,
    })),
    groups: groups.map(([name, { topics: read, side, move, halted }]) => ({
      ...{ name, topics: read, side, move: move && { to: move.to, step: move.step } },
      ...{ halted: halted !== null, members: 0, backlog: 0 },
    })),
    // A move that ran into a halted topic has that topic's finding.
    findings: [...new Map(halts.map((each) => [each.message, each])).values()],
  };
}

/** Adds what the clusters say now. */
async function observe(clusters: Clusters, { topics, groups, findings }: Parts): Promise<void> {
  const topicOf = new Map<string, TopicStatus>(topics.map((topic) => [topic.name, topic]));
  const groupOf = new Map<string, GroupStatus>(groups.map((group) => [group.name, group]));
  const halt = (subject: { halted: boolean } | undefined, reason: Finding): void => {
    findings.push(reason);
    if (subject) subject.halted = true;
  };
  for (const [{ name }, reason] of await topicSurprises(clusters)) halt(topicOf.get(name), reason);
  for (const [name, , reason] of await groupSurprises(clusters)) halt(groupOf.get(name), reason);
  findings.push(...(await newTopicsIn(clusters)));

  const gone = new Set(
    findings.flatMap(({ code, path }) => (code === 'topic-changed' ? (path ?? []) : [])),
  );
  const moved = movedTopics(clusters).filter(({ name }) => !gone.has(name));
  const tracks = await tracksOf(clusters, moved);
  const ends = {
    source: await offsetsOn(moved, 'source', 'stable'),
    target: await offsetsOn(moved, 'target', 'stable'),
  };
  for (const [{ name, clusters: own, producers }, some] of groupedBy(tracks, ({ of }) => of))
    Object.assign(topicOf.get(name) ?? {}, {
      target: own.target.address.label,
      lag: some.map(({ key, position }) =>
        producers === 'source' ? Math.max(0, (ends.source.get(key) ?? 0) - position.source) : 0,
      ),
    });

  const note = (reader: Reader, side: GroupStatus['side']): void => {
    const { name, members, offsets } = reader;
    const backlog = sum(
      [...offsets].map(([key, offset]) => Math.max(0, (ends[side].get(key) ?? 0) - offset)),
    );
    const group = groupOf.get(name);
    if (!group)
      groups.push({
        name,
        topics: reader.topics.filter((topic) => topicOf.has(topic)),
        side,
        move: null,
        halted: false,
        members,
        backlog,
      });
    else if (group.side === side) Object.assign(group, { members, backlog });
  };
  const targetOf = ({ topics: [first] }: GroupStatus): Cluster | undefined =>
    moved.find(({ name }) => name === first)?.clusters.target;
  for (const [target, own] of groupedBy(
    groups.filter(({ side }) => side === 'target'),
    targetOf,
  ))
    for (const reader of target
      ? await readersOn(
          target,
          own.map(({ name }) => name),
        )
      : [])
      note(reader, 'target');
  for (const reader of await readersOf(clusters.source, [...topicOf.keys()]))
    note(reader, 'source');
  groups.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** A source that does not answer is a finding, as it may be gone for good after a cutover. */
export async function statusOf(
  set: TopicSet,
  ledger: Ledger,
  open: () => Promise<Clusters>,
): Promise<TopicSetStatus> {
  const parts = recorded(set, ledger);
  const { topics, groups, findings } = parts;
  const producers = ledger.get('producers');
  const isCutOver =
    topics.length > 0 && !producers && topics.every((topic) => topic.producers === 'target');
  try {
    if (topics.length > 0) await observe(await open(), parts);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    findings.push(isCutOver ? { ...error.finding, severity: 'info' } : error.finding);
  }
  const workers = liveWorkers(ledger).map(([, { owner, partitions, copied, speed }]) => ({
    host: owner.host,
    pid: owner.pid,
    partitions,
    copied,
    speed,
  }));
  const isHalted =
    Boolean(producers?.halted) || [...topics, ...groups].some(({ halted }) => halted);
  const state =
    topics.length === 0
      ? 'new'
      : isHalted
        ? 'halted'
        : isCutOver
          ? 'cut-over'
          : workers.length > 0
            ? 'replicating'
            : 'paused';
  const status = {
    ...parts,
    name: set.name,
    state,
    workers,
    recordsASecond: (ledger.get('rate') ?? set).recordsASecond,
  } as const;
  return {
    ...status,
    next: nextAction(status, producers, liveRuns(ledger).length > workers.length),
  };
}
