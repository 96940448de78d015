import type { Evidence } from './evidence.ts';
import {
  compared,
  findings,
  page,
  signatures,
  unfinished,
  when,
  type Markup,
} from './sign-off-parts.ts';

interface Contents<Result> {
  name: string;
  /** A verification that did not finish has none. */
  result: Result | undefined;
  verdict: (result: Result) => Markup;
  method: (result: Result) => string;
  lists: (Markup | undefined)[];
}

/** What every kind of live set's report has around its own lists. */
export function liveSignOffPage<Result extends { source: string; target: string }>(
  evidence: Evidence,
  { name, result, verdict, method, lists }: Contents<Result>,
): Promise<string> {
  const { report } = evidence;
  return page(name, report, [
    result ? verdict(result) : unfinished(report),
    result &&
      compared({
        Source: result.source,
        Target: result.target,
        Verified: `${when(report.startedAt)} to ${when(report.finishedAt ?? report.startedAt)}`,
        Method: method(result),
      }),
    ...lists,
    findings(evidence.findings()),
    result && signatures(),
  ]);
}
