import { Button } from '@mantine/core';
import { useEffect, useEffectEvent, useRef, type ReactNode } from 'react';
import type { RunRequest } from '../../shared/requests.ts';
import { call } from '../app/api.ts';
import { useAction } from '../app/queries.ts';
import { RunView } from '../runs/RunView.tsx';
import { useRun } from '../runs/useRun.ts';
import type { StepProps } from './step.ts';
import { StepForm } from './StepForm.tsx';

interface Props extends StepProps {
  request: RunRequest;
  /** The button that starts it. Without one it starts by itself, which suits only work that changes nothing. */
  start?: string;
  /** False while something still has to be confirmed. */
  ready?: boolean;
  destructive?: boolean;
  /** The button that goes on. */
  submit?: string;
  /** Its options. They are shown until it starts, or throughout if it starts by itself. */
  children?: ReactNode;
}

/** A step that is one run. The wizard goes on only once that has got to its end. */
export function RunStep(props: Props): ReactNode {
  const { run, request, start, back, setRun, children, ready = true } = props;
  const begin = useAction(async () => setRun((await call('runs.start', request)).run));
  const next = useAction(() => props.next());
  const status = useRun(run).data?.status;
  const due = start === undefined && run === undefined ? JSON.stringify(request) : undefined;
  const begun = useRef<string>(undefined);
  const beginNow = useEffectEvent(() => begin.mutate());
  useEffect(() => {
    if (due !== undefined && due !== begun.current) beginNow();
    begun.current = due;
  }, [due]);

  if (run === undefined)
    return (
      <StepForm
        action={begin}
        back={back}
        submit={start ?? (begin.error ? 'Try again' : 'Continue')}
        destructive={props.destructive}
        disabled={!ready}
      >
        {children}
      </StepForm>
    );
  const ended = status !== undefined && status !== 'running';
  return (
    <StepForm
      action={next}
      back={back}
      submit={props.submit ?? (status === 'incomplete' ? 'Continue anyway' : 'Continue')}
      disabled={status !== 'complete' && status !== 'incomplete'}
    >
      {start === undefined && children}
      <RunView run={run} onRepeat={setRun} />
      {start !== undefined && ended && status !== 'complete' && (
        <div>
          <Button size="compact-sm" variant="default" onClick={() => props.change({})}>
            Change the options
          </Button>
        </div>
      )}
    </StepForm>
  );
}
