import { List, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import type { VerificationResult } from '../../../shared/results.ts';
import { countOf, formatBytes } from '../../../shared/wording.ts';
import { useAction, useLive } from '../../app/queries.ts';
import { Loaded } from '../../common/Loaded.tsx';
import { Notice } from '../../common/Notice.tsx';
import { Section } from '../../common/Section.tsx';
import { formatTime } from '../../common/time.ts';
import { ReportButtons } from '../../runs/ReportButtons.tsx';
import { RunCounts } from '../../runs/RunCounts.tsx';
import { useRun } from '../../runs/useRun.ts';
import type { Step, StepProps } from '../step.ts';
import { StepForm } from '../StepForm.tsx';

export const report: Step = {
  id: 'report',
  name: 'Report',
  title: 'Sign off',
  intro: 'The report accounts for every item, and can be handed to whoever owns the content.',
  Body: ReportStep,
};

function ReportStep({ draft, back, next }: StepProps): ReactNode {
  const finish = useAction(() => next());
  const zips = draft.kind === 'confluence' ? 'space exports' : 'packages';
  const runs = useLive('runs.list', { set: draft.name }).data?.runs ?? [];
  return (
    <StepForm action={finish} back={back} submit="Finish">
      <Loaded query={useRun(draft.runs.verify)}>
        {(verified) => {
          const { status, startedAt, verification } = verified;
          const outdated = runs.some(
            (each) =>
              each.startedAt > startedAt &&
              !each.dryRun &&
              each.ingestion?.target === verification?.target,
          );
          const passed = status === 'complete' && !outdated ? verification : undefined;
          return (
            <>
              {passed ? (
                <Verdict result={passed} time={startedAt} zips={zips} />
              ) : (
                <Notice
                  tone="error"
                  title={
                    outdated
                      ? 'The target has been written to since it was verified.'
                      : 'The verification did not pass.'
                  }
                >
                  {outdated
                    ? 'Go back, and verify it again.'
                    : 'Go back to see each item concerned, and what to do about it.'}
                </Notice>
              )}
              <RunCounts report={verified} />
              <ReportButtons report={verified} />
              <Section title="What comes next">
                <NextSteps frozen={draft.frozen} passed={passed} zips={zips} />
              </Section>
            </>
          );
        }}
      </Loaded>
    </StepForm>
  );
}

function Verdict({
  result,
  time,
  zips,
}: {
  result: VerificationResult;
  time: string;
  zips: string;
}): ReactNode {
  const { verified, excluded, extra } = result.buckets;
  const empty = verified.bytes === 0 && excluded.bytes > 0;
  return (
    <Notice
      tone={empty ? 'warning' : 'success'}
      title={
        empty
          ? 'All of the content was excluded.'
          : result.source === null
            ? 'All that was staged has arrived.'
            : result.packaged
              ? `The ${zips} hold the content.`
              : 'Nothing was lost.'
      }
    >
      {countOf(verified.count, 'item')} ({formatBytes(verified.bytes)}) verified in {result.target}{' '}
      on {formatTime(time)}, {result.deep ? 'with every byte read.' : 'without reading every byte.'}
      {excluded.count > 0 &&
        ` Left out: ${countOf(excluded.count, 'item')} (${formatBytes(excluded.bytes)}).`}
      {extra.count > 0 && ` Only at the target: ${countOf(extra.count, 'item')}.`}
    </Notice>
  );
}

function NextSteps({
  frozen,
  passed,
  zips,
}: {
  zips: string;
  frozen: boolean;
  passed: VerificationResult | undefined;
}): ReactNode {
  if (!passed)
    return <Text>Do not cut over yet. Act on the findings, then top up and verify again.</Text>;
  if (passed.packaged && zips !== 'packages')
    return (
      <List type="ordered" size="sm">
        <List.Item>Create the users and groups in the target site.</List.Item>
        <List.Item>
          Upload each zip through Confluence's own space import. Try one first, as no real
          Confluence has been tested.
        </List.Item>
      </List>
    );
  if (passed.packaged)
    return (
      <List type="ordered" size="sm">
        <List.Item>
          For binary-less packages, see that the target's data store has the blobs.
        </List.Item>
        <List.Item>
          Install the new packages with Package Manager, in the order of their names.
        </List.Item>
        <List.Item>
          {frozen
            ? 'Point your users and applications at the target.'
            : 'Choose “Top up” on the dashboard to package later changes.'}
        </List.Item>
      </List>
    );
  if (!frozen)
    return (
      <Text>
        While the source stays in use, choose “Top up” on the dashboard to bring its changes across.
        The last top-up, with the source frozen, is the cut-over.
      </Text>
    );
  const { count } = passed.buckets.extra;
  return (
    <>
      <Text>
        {count === 0
          ? 'The target matches the frozen source, so it is ready for the cut-over.'
          : `The target has all of the frozen source, and ${countOf(count, 'item')} besides. The previous step lists them. If they may stay:`}
      </Text>
      <List type="ordered" size="sm">
        <List.Item>Point your users and applications at the target.</List.Item>
        <List.Item>Keep the source read-only until the report has been signed.</List.Item>
        <List.Item>Keep the staging container for as long as you may want to undo.</List.Item>
      </List>
    </>
  );
}
