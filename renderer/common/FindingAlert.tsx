import { Alert, Code, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import type { Finding } from '../../shared/findings.ts';

const looks = {
  error: { color: 'red', role: 'alert' },
  warning: { color: 'yellow', role: 'status' },
  info: { color: 'blue', role: 'status' },
};

export function FindingAlert({ finding }: { finding: Finding }): ReactNode {
  return (
    <Alert {...looks[finding.severity]} style={{ overflowWrap: 'anywhere' }}>
      <Text size="sm" fw={600}>
        {finding.message}
      </Text>
      <Text size="sm">
        {finding.remedy} <Code>{finding.code}</Code>
      </Text>
    </Alert>
  );
}
