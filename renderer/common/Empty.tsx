import { Paper, Text } from '@mantine/core';
import type { ReactNode } from 'react';

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <Paper p="xl" ta="center" bg="var(--tint)">
      <Text fw={600}>{title}</Text>
      <Text c="dimmed">{children}</Text>
    </Paper>
  );
}
