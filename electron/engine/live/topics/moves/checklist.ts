import { finding, Problem, type Finding } from '../../../../../shared/findings.ts';
import type { Side } from '../../../../../shared/live.ts';
import { GROUP_STEPS, PRODUCER_STEPS, type ChecklistStep } from '../../../../../shared/topics.ts';
import { SECOND } from '../../../units.ts';
import { pause } from '../../link.ts';
import type { Scene } from '../scene.ts';

/** Shows these steps in the run. What it returns marks all before one as done, or with none given, all. */
export function checklist(
  { progress, run, hooks }: Scene,
  subject: string | null,
  to: Side,
  steps: ChecklistStep['step'][],
): (begun?: ChecklistStep['step']) => void {
  const titles: Partial<Record<string, string>> = subject === null ? PRODUCER_STEPS : GROUP_STEPS;
  const titleOf = (step: ChecklistStep['step']): string => {
    const title = titles[step] ?? step;
    const isByHand =
      (step === 'stop' || step === 'start') &&
      !hooks[`${step}${subject === null ? 'Producers' : 'Consumers'}`];
    return isByHand ? `Have you ${title.toLowerCase()}` : title;
  };
  const lines = steps.map((step) => ({
    subject,
    to,
    step,
    title: titleOf(step),
    done: false,
  }));
  (progress.checklist ??= []).push(...lines);
  return (begun) => {
    const at = begun ? steps.indexOf(begun) : steps.length;
    lines.forEach((line, index) => (line.done = index < at));
    progress.prompt = undefined;
    run.log.info({ subject, to }, lines[at]?.title ?? `Moved to the ${to}`);
  };
}

/** Asks the admin for something, in the app and at the terminal. */
export function prompt({ progress, run }: Scene, message: string): void {
  progress.prompt = message;
  run.notice(finding('action-needed', message));
}

/** Gives what throws `late` once the scene's timeout has passed. */
export function deadline({ timeout }: Scene, late: () => Finding): () => void {
  const end = performance.now() + timeout;
  return () => {
    if (performance.now() > end) throw new Problem(late());
  };
}

/** Resolves to the first reading that has stayed the same, and acceptable, for as long as `quietFor` says. */
export async function settled<Reading>(
  scene: Scene,
  read: () => Promise<Reading>,
  rule: {
    quietFor: (reading: Reading) => number | undefined;
    late: (reading: Reading) => Finding;
    outline: (reading: Reading) => unknown;
  },
): Promise<Reading> {
  let reading = await read();
  const giveUp = deadline({ ...scene, timeout: scene.timeout + scene.quiet }, () =>
    rule.late(reading),
  );
  for (let [known, since] = ['', 0]; ; reading = await read()) {
    const [outline, quiet] = [JSON.stringify(rule.outline(reading)), rule.quietFor(reading)];
    if (outline !== known || quiet === undefined) [known, since] = [outline, performance.now()];
    if (quiet !== undefined && performance.now() - since >= quiet) return reading;
    giveUp();
    await pause(scene, SECOND / 10);
  }
}
