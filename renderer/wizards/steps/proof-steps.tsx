import { List, Switch, Text } from '@mantine/core';
import { useState, type ReactNode } from 'react';
import type { Draft } from '../../../shared/drafts.ts';
import type { RunReport } from '../../../shared/runs.ts';
import { countOf, formatBytes } from '../../../shared/wording.ts';
import { useAction } from '../../app/queries.ts';
import { Facts } from '../../common/Facts.tsx';
import { fieldsOf } from '../../common/fields.ts';
import { Loaded } from '../../common/Loaded.tsx';
import { Notice } from '../../common/Notice.tsx';
import { OPTIONS } from '../../common/option-names.ts';
import { Section } from '../../common/Section.tsx';
import { ReportButtons } from '../../runs/ReportButtons.tsx';
import { RunCounts } from '../../runs/RunCounts.tsx';
import { useRun } from '../../runs/useRun.ts';
import { RunStep } from '../RunStep.tsx';
import type { Step, StepProps } from '../step.ts';
import { StepForm } from '../StepForm.tsx';
import { setAndTarget } from '../TargetFields.tsx';

export const verify: Step = {
  id: 'verify',
  name: 'Verify',
  title: 'Prove that nothing was lost',
  intro: 'Every item is followed from the source through staging to the target.',
  Body: VerifyStep,
};

export const report: Step = {
  id: 'report',
  name: 'Report',
  title: 'Sign off',
  intro: 'The report accounts for every item, and can be handed to whoever owns the content.',
  Body: ReportStep,
};

function VerifyStep(props: StepProps): ReactNode {
  const { draft, change } = props;
  const { deep, mode } = draft;
  const [repair, setRepair] = useState(false);
  return (
    <RunStep
      {...props}
      request={{ kind: 'verify', ...setAndTarget(draft), deep, repair, exact: mode === 'wipe' }}
      start="Start verification"
    >
      <Facts facts={{ Source: draft.source, Staging: draft.staging, Target: draft.target }} />
      <Switch
        label={OPTIONS.deep}
        description="Hashes all three copies, which is the full proof and takes about as long as copying. Off, it goes by names and sizes, and reads only what seems to have changed."
        {...fieldsOf(draft, change).toggle('deep')}
      />
      <Switch
        label={OPTIONS.repair}
        description="Copies a missing or corrupt blob from the source again."
        checked={repair}
        onChange={(event) => setRepair(event.currentTarget.checked)}
      />
    </RunStep>
  );
}

function ReportStep({ draft, back, next }: StepProps): ReactNode {
  const finish = useAction(() => next());
  return (
    <StepForm action={finish} back={back} submit="Finish">
      <Loaded query={useRun(draft.runs.verify)}>
        {(verified) => (
          <>
            <Verdict report={verified} />
            <RunCounts report={verified} />
            <ReportButtons report={verified} />
            <Section title="What comes next">
              <NextSteps draft={draft} passed={verified.status === 'complete'} />
            </Section>
          </>
        )}
      </Loaded>
    </StepForm>
  );
}

function Verdict({ report: { status, verification } }: { report: RunReport }): ReactNode {
  if (status !== 'complete' || !verification)
    return (
      <Notice tone="error" title="The verification did not pass.">
        Go back to see each item concerned, and what to do about it.
      </Notice>
    );
  const { count, bytes } = verification.buckets.verified;
  return (
    <Notice tone="success" title="Nothing was lost.">
      {countOf(count, 'item')} ({formatBytes(bytes)}) verified at the target,{' '}
      {verification.deep ? 'with every byte read.' : 'without reading every byte.'}
    </Notice>
  );
}

function NextSteps({ draft, passed }: { draft: Draft; passed: boolean }): ReactNode {
  if (!passed)
    return <Text>Do not cut over yet. Act on the findings, then top up and verify again.</Text>;
  if (!draft.frozen)
    return (
      <Text>
        While the source stays in use, choose “Top up” on the dashboard to bring its changes across.
        The last top-up, with the source frozen, is the cut-over.
      </Text>
    );
  return (
    <>
      <Text>The target matches the frozen source, so it is ready for the cut-over.</Text>
      <List type="ordered" size="sm">
        <List.Item>Point your users and applications at the target.</List.Item>
        <List.Item>Keep the source read-only until the report has been signed.</List.Item>
        <List.Item>Keep the staging container for as long as you may want to undo.</List.Item>
      </List>
    </>
  );
}
