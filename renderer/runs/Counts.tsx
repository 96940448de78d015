import { Paper, SimpleGrid, Text, Title } from '@mantine/core';
import type { ReactNode } from 'react';
import { formatNumber } from '../../shared/wording.ts';

export function Counts({
  title,
  values,
}: {
  title: string;
  values: Record<string, number>;
}): ReactNode {
  return (
    <Paper component="section" aria-label={title} withBorder p="md">
      <Title order={2} size="h5" mb="xs">
        {title}
      </Title>
      <SimpleGrid component="dl" cols={6} m={0}>
        {Object.entries(values).map(([name, value]) => (
          <div key={name}>
            <Text component="dt" size="sm" c="dimmed" tt="capitalize">
              {name}
            </Text>
            <Text component="dd" size="xl" fw={600}>
              {formatNumber(value)}
            </Text>
          </div>
        ))}
      </SimpleGrid>
    </Paper>
  );
}
