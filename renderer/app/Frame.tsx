import { AppShell, Container, Group, Text } from '@mantine/core';
import { Outlet } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import icon from '../../resources/icon.svg';
import { TextLink } from '../common/TextLink.tsx';

export function Frame(): ReactNode {
  return (
    <AppShell header={{ height: 52 }} padding="lg">
      <AppShell.Header>
        <Group h="100%" px="lg" gap="sm">
          <img src={icon} alt="" width={28} height={28} />
          <Text fw={700} mr="lg">
            Crossdock
          </Text>
          <TextLink to="/">Migration sets</TextLink>
        </Group>
      </AppShell.Header>
      <AppShell.Main>
        <Container size="md" px={0}>
          <Outlet />
        </Container>
      </AppShell.Main>
    </AppShell>
  );
}
