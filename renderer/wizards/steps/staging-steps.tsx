import { useState, type ReactNode } from 'react';
import { Facts } from '../../common/Facts.tsx';
import { OverwriteSwitch } from '../../sets/OverwriteSwitch.tsx';
import { RunStep } from '../RunStep.tsx';
import type { Step, StepProps } from '../step.ts';
import { setAndTarget } from '../TargetFields.tsx';

export const check: Step = {
  id: 'check',
  name: 'Check',
  title: 'Will it work?',
  intro: 'Before anything moves, Crossdock tries each store and looks for what would go wrong.',
  Body: (props) => <RunStep {...props} request={{ kind: 'check', ...setAndTarget(props.draft) }} />,
};

export const extract: Step = {
  id: 'extract',
  name: 'Extract',
  title: 'Extract into staging',
  intro: 'Whatever staging lacks is copied from the source, which can stay in use meanwhile.',
  Body: ExtractStep,
};

function ExtractStep(props: StepProps): ReactNode {
  const { name, source, staging } = props.draft;
  const [overwriteStaging, setOverwrite] = useState(false);
  return (
    <RunStep
      {...props}
      request={{ kind: 'extract', name, overwriteStaging }}
      start="Start extraction"
    >
      <Facts facts={{ From: source, Into: staging }} />
      <OverwriteSwitch name={name} checked={overwriteStaging} onChange={setOverwrite} />
    </RunStep>
  );
}
