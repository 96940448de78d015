import type { Clock } from './clock.ts';
import type { RunStore } from './runs/run-store.ts';
import type { Db } from './state/database.ts';
import type { SetStore } from './state/set-store.ts';
import type { Settings } from './state/settings.ts';
import { withStores, type SessionOptions, type StoreSession } from './stores/store-session.ts';

/** What differs between the desktop and a headless server. */
export interface Host {
  /** Resolves to null if the admin cancels. Absent where there is no native dialog. */
  pickFolder?: () => Promise<string | null>;
  /** The proxy that the operating system would use for an origin. */
  systemProxy?: (origin: string) => Promise<string | undefined>;
}

/** What the engine's operations share. */
export interface Services {
  home: string;
  host: Host;
  clock: Clock;
  state: Db;
  settings: Settings;
  sets: SetStore;
  runs: RunStore;
}

/** Runs `work` with stores that follow this machine's settings. */
export function inSession<T>(
  { settings, host, clock }: Services,
  options: Partial<Pick<SessionOptions, 'observer' | 'bytesASecond' | 'patience'>>,
  work: (session: StoreSession) => Promise<T>,
): Promise<T> {
  const network = settings.network(host.systemProxy ?? (() => Promise.resolve(undefined)));
  return withStores({ network, clock, patience: settings.patience(), ...options }, work);
}
