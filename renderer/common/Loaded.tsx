import { Center, Loader } from '@mantine/core';
import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { FindingAlert } from './FindingAlert.tsx';

interface Props<Data> {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}

/** Shows a query's data, or its loading or failed state. */
export function Loaded<Data>({ query, children }: Props<Data>): ReactNode {
  if (query.isError) return <FindingAlert finding={query.error.finding} />;
  if (query.isSuccess) return children(query.data);
  return (
    <Center p="xl">
      <Loader role="status" aria-label="Loading" />
    </Center>
  );
}
