import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI } from '../measure.ts';
import { environmentIn, runsFor } from './tools.ts';

const ASKING_INTERVAL = 25;
/** What a run's page and the dashboard poll. */
const QUESTIONS = ['runs.show', 'runs.list', 'runs.show', 'sets.list'];

/**
 * Does a job through the app's API, and resolves to how long each question took to
 * answer. Questions go out by the clock, so a long stall counts for all that it held up.
 */
export async function repliesDuring(job, home) {
  const server = spawn(process.execPath, [CLI, 'serve', '--no-open'], {
    env: environmentIn(home),
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const url = new URL(/http:\S+/.exec(await once(server.stdout, 'data'))[0]);
  async function ask(name, input) {
    const response = await fetch(`${url.origin}/api/${name}`, {
      method: 'POST',
      headers: {
        authorization: `Bearer ${url.searchParams.get('token')}`,
        'content-type': 'application/json',
      },
      body: JSON.stringify(input),
    });
    const answer = await response.json();
    assert.ok(response.ok, JSON.stringify(answer));
    return answer;
  }
  const replies = [];
  try {
    for (const { request } of runsFor(job)) {
      const { run } = await ask('runs.start', request);
      let status = 'running';
      const asked = [];
      for (; status === 'running'; await sleep(ASKING_INTERVAL)) {
        const started = performance.now();
        const name = QUESTIONS[asked.length % QUESTIONS.length];
        const noteReply = (answer) => {
          replies.push(performance.now() - started);
          if (name === 'runs.show' && answer.status !== 'running') status = answer.status;
        };
        asked.push(ask(name, { run }).then(noteReply));
      }
      await Promise.all(asked);
      assert.equal(status, 'complete');
    }
  } finally {
    if (server.kill()) await once(server, 'exit');
  }
  return replies;
}
