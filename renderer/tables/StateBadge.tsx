import { Badge } from '@mantine/core';
import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { tableSetStates, type TableSetStatus } from '../../shared/tables.ts';
import { useAnswer } from '../app/queries.ts';
import { statusColours } from '../runs/StatusBadge.tsx';

/** Each answer opens sessions in the databases, so it is asked for less often than a run's figures. */
const POLL = 4000;

export const useStatus = (name: string): UseQueryResult<TableSetStatus> =>
  useAnswer('tables.status', { name }, { refetchInterval: POLL });

const COLOURS = {
  new: statusColours.stopped,
  copying: statusColours.running,
  following: statusColours.running,
  paused: statusColours.waiting,
  'cut-over': statusColours.complete,
};

export function StateBadge({ status: { state } }: { status: TableSetStatus }): ReactNode {
  return (
    <Badge color={COLOURS[state]} tt="none" miw="max-content" h={24}>
      {tableSetStates[state]}
    </Badge>
  );
}
