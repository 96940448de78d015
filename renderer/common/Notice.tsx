import { Alert, Group, Text } from '@mantine/core';
import {
  IconAlertCircle,
  IconAlertTriangle,
  IconCircleCheck,
  IconInfoCircle,
} from '@tabler/icons-react';
import type { ReactNode, Ref } from 'react';

const looks = {
  error: { color: 'red', role: 'alert', icon: <IconAlertCircle /> },
  warning: { color: 'yellow', role: 'status', icon: <IconAlertTriangle /> },
  info: { color: 'blue', role: 'status', icon: <IconInfoCircle /> },
  success: { color: 'green', role: 'status', icon: <IconCircleCheck /> },
};

interface Props {
  tone: keyof typeof looks;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
  ref?: Ref<HTMLDivElement>;
}

export function Notice({ tone, title, action, children, ref }: Props): ReactNode {
  return (
    <Alert
      {...looks[tone]}
      ref={ref}
      bg={`color-mix(in srgb, var(--mantine-color-${looks[tone].color}-6) 14%, var(--mantine-color-body))`}
      py="xs"
      flex="none"
    >
      <Group wrap="nowrap" gap="xs">
        <Text component="div" flex={1} miw={0}>
          <Text fw={600}>{title}</Text>
          {children}
        </Text>
        {action}
      </Group>
    </Alert>
  );
}
