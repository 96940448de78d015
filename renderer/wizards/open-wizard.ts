import type { UseMutationResult } from '@tanstack/react-query';
import { useNavigate } from '@tanstack/react-router';
import { draftSchema, type Draft } from '../../shared/drafts.ts';
import type { Problem } from '../../shared/findings.ts';

import { call } from '../app/api.ts';
import { useAction } from '../app/queries.ts';

/** Opens a new wizard with some answers already given. */
export function useOpenWizard<Given = void>(
  prepare: (given: Given) => Promise<Partial<Draft>>,
): UseMutationResult<void, Problem, Given> {
  const navigate = useNavigate();
  return useAction(async (given: Given) => {
    const draft = draftSchema.parse({ ...(await prepare(given)), id: crypto.randomUUID() });
    await call('drafts.save', draft);
    await navigate({ to: '/wizards/$wizard/$id', params: { wizard: draft.wizard, id: draft.id } });
  });
}
