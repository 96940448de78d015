import { Group, Stack, Text, Title } from '@mantine/core';
import { useDocumentTitle } from '@mantine/hooks';
import { useEffect, useRef, type ReactNode } from 'react';

interface Props {
  title: string;
  intro?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

/** Its heading takes the focus, so the keyboard and a screen reader start at the top of each screen. */
export function Page({ title, intro, actions, children }: Props): ReactNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useDocumentTitle(`${title} · Crossdock`);
  useEffect(() => {
    if (document.activeElement?.matches('input, [role=dialog] *')) return;
    heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <Stack flex={1} miw={0}>
      <Group justify="space-between" align="start" wrap="nowrap">
        <div>
          <Title order={1} size="h3" ref={heading} tabIndex={-1} lineClamp={3}>
            {title}
          </Title>
          {intro && <Text c="dimmed">{intro}</Text>}
        </div>
        <Group gap="xs" wrap="nowrap" flex="none">
          {actions}
        </Group>
      </Group>
      {children}
    </Stack>
  );
}
