import { expect, onTestFinished, test, vi } from 'vitest';
import { DiskAccess } from './disk-access.ts';

test('calls go to the pool while the volume is slow, and come back when it is not', async () => {
  let [now, latency] = [0, 0.05];
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const disk = new DiskAccess();
  async function directOutOf(calls) {
    let direct = 0;
    for (let call = 0; call < calls; call++)
      await disk.call(
        () => ((now += latency), direct++),
        async () => 0,
      );
    return direct;
  }
  expect(await directOutOf(100)).toBe(100);
  latency = 5;
  expect(await directOutOf(5000)).toBeLessThan(25);
  latency = 0.05;
  await directOutOf(2000);
  expect(await directOutOf(100)).toBe(100);
});
