import { Badge } from '@mantine/core';
import type { ReactNode } from 'react';
import { syncSetStates } from '../../shared/sync.ts';
import { tableSetStates } from '../../shared/tables.ts';
import { topicSetStates } from '../../shared/topics.ts';
import { statusColours } from '../runs/StatusBadge.tsx';

/** Each answer opens sessions on the servers, so a status is asked for less often than a run's figures. */
export const STATUS_POLL = { refetchInterval: 3000 };

const NAMES = { ...tableSetStates, ...topicSetStates, ...syncSetStates };
export type LiveState = keyof typeof NAMES;

const COLOURS: Partial<Record<LiveState, string>> = {
  new: statusColours.stopped,
  paused: statusColours.waiting,
  halted: statusColours.failed,
  'cut-over': statusColours.complete,
};

export function StateBadge({ state }: { state: LiveState }): ReactNode {
  return (
    <Badge color={COLOURS[state] ?? statusColours.running} tt="none" miw="max-content" h={24}>
      {NAMES[state]}
    </Badge>
  );
}
