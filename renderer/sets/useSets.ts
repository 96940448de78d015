import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import type { Outputs } from '../../shared/contract.ts';
import { call, POLL } from '../app/api.ts';

export const SETS = ['sets'];

/** Polled, so that sets and runs from the command line appear too. */
export function useSets(): UseQueryResult<Outputs['sets.list']> {
  return useQuery({
    queryKey: SETS,
    queryFn: () => call('sets.list', {}),
    refetchInterval: POLL.list,
  });
}
