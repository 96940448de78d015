import type { ComponentType, ReactNode } from 'react';
import type { Draft } from '../../../shared/drafts.ts';
import type { LiveKind } from '../../../shared/live.ts';
import { call } from '../../app/api.ts';
import { useAction } from '../../app/queries.ts';
import { fieldsOf, type TextField } from '../../common/fields.ts';
import { RunStep } from '../RunStep.tsx';
import type { Step, StepProps } from '../step.ts';
import { StepForm } from '../StepForm.tsx';

type Words = Pick<Step, 'title' | 'intro'>;

export const checkStep = (kind: LiveKind, words: Words): Step => ({
  ...{ id: 'check', name: 'Check', ...words },
  Body: (props) => (
    <RunStep {...props} request={{ kind, action: 'check', name: props.draft.name }} />
  ),
});

export function mappingStep(
  kind: 'tables' | 'sync',
  Field: ComponentType<TextField>,
  words: Words,
): Step {
  function Body({ draft, change, back, next }: StepProps): ReactNode {
    const action = useAction(async () => {
      await call(`${kind}.edit`, { name: draft.name, mapping: draft.mapping });
      await next();
    });
    return (
      <StepForm action={action} back={back} fields={['mapping']}>
        <Field {...fieldsOf<Draft>(draft, change, action).text('mapping')} />
      </StepForm>
    );
  }
  return { id: 'mapping', name: 'Mapping', ...words, Body };
}
