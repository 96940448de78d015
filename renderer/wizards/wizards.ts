import type { Draft } from '../../shared/drafts.ts';
import type { Step } from './step.ts';
import { estimate } from './steps/EstimateStep.tsx';
import { ingest, preview } from './steps/ingestion-steps.tsx';
import { planSteps } from './steps/plan-steps.tsx';
import { copy, layout, stores, survey } from './steps/precopy-steps.tsx';
import { report } from './steps/ReportStep.tsx';
import { verify } from './steps/VerifyStep.tsx';
import { paths, source, staging } from './steps/set-steps.tsx';
import { check, extract } from './steps/staging-steps.tsx';
import { syncSteps } from './steps/sync-steps.tsx';
import { tableSteps } from './steps/table-steps.tsx';
import { chooseSet, chooseTarget, cutOver } from './steps/top-up-steps.tsx';
import { topicSteps } from './steps/topic-steps.tsx';

export const WIZARDS: Record<Draft['wizard'], { title: string; steps: [Step, ...Step[]] }> = {
  migration: {
    title: 'Migration',
    steps: [source, paths, staging, check, estimate, extract, preview, ingest, verify, report],
  },
  ingestion: { title: 'Ingestion', steps: [chooseTarget, preview, ingest, verify, report] },
  plan: { title: 'Plan', steps: planSteps },
  precopy: { title: 'Pre-copy', steps: [stores, layout, survey, copy] },
  sync: { title: 'API sync', steps: syncSteps },
  tables: { title: 'Tables', steps: tableSteps },
  topics: { title: 'Topics', steps: topicSteps },
  'top-up': {
    title: 'Top-up',
    steps: [chooseSet, cutOver, extract, preview, ingest, verify, report],
  },
};

export function stepOf({ wizard, step }: Draft): Step {
  const { steps } = WIZARDS[wizard];
  return steps.find(({ id }) => id === step) ?? steps[0];
}
