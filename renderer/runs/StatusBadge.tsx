import { Badge } from '@mantine/core';
import type { ReactNode } from 'react';
import type { RunStatus } from '../../shared/runs.ts';

/** Each is dark enough for white text. */
export const statusColours: Record<RunStatus, string> = {
  running: 'blue.9',
  complete: '#237032',
  incomplete: '#a84a00',
  failed: 'red.9',
  stopped: 'gray.7',
};

export function StatusBadge({ status }: { status: RunStatus }): ReactNode {
  return (
    <Badge color={statusColours[status]} tt="capitalize" miw="max-content">
      {status}
    </Badge>
  );
}
