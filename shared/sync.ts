import * as z from 'zod';
import type { Finding } from './findings.ts';
import { LONGEST_MAPPING } from './tables.ts';
import { SIDES, type Side } from './live.ts';
import { typedText as text } from './typed-text.ts';

export const MODES = {
  off: 'Off',
  'real-time': 'Real time, or else queued',
  'real-time-rollback': 'Real time, or else rolled back',
  'near-real-time': 'Near real time',
  'on-demand': 'On demand',
} as const;
export type Mode = keyof typeof MODES;
export const MODE_NAMES = Object.keys(MODES) as Mode[];

/** An empty value is the default. */
export const syncSetInputSchema = z.object({
  name: text,
  /** The old application's URL, and the new one's. */
  source: text.optional(),
  target: text.optional(),
  /** Vouches that a new address leads to the records that the old one did. */
  sameRecords: z.boolean().optional(),
  /** As `[host:]port`. A side with none has no proxy on this machine. */
  sourceListen: text.optional(),
  targetListen: text.optional(),
  /** The header that Crossdock's own calls sign in with, as `Name: value`. */
  sourceAuth: text.optional(),
  targetAuth: text.optional(),
  /** A PostgreSQL database. With none, it is SQLite on this machine. */
  store: text.optional(),
  mappingFile: text.optional(),
  mapping: z.string().max(LONGEST_MAPPING).optional(),
});
export type SyncSetInput = z.infer<typeof syncSetInputSchema>;

export interface SyncSetView {
  name: string;
  source: string;
  target: string;
  listen: Record<Side, string | null>;
  /** Only each header's name. */
  auth: Record<Side, string | null>;
  store: string | null;
  mappingFile: string | null;
  mapping: string | null;
}

export const SYNC_ACTIONS = ['check', 'run', 'verify', 'retry'] as const;
export type SyncAction = (typeof SYNC_ACTIONS)[number];

export const syncRequestSchema = z.object({
  name: text,
  action: z.enum(SYNC_ACTIONS),
  /** For `run`: only this side's proxy. */
  side: z.enum(SIDES).optional(),
  /** For `verify`. `prefer` is the side that is right where Crossdock cannot tell which has changed. */
  repair: z.boolean().optional(),
  prefer: z.enum(SIDES).optional(),
  /** Writes even if an application has none of the records that are tried under their ids. */
  sameRecords: z.boolean().optional(),
});
export type SyncRequest = z.infer<typeof syncRequestSchema>;

/** `missing` records are only in the source, and `extra` ones only in the target. `changing` ones have writes on their way. */
export type SyncOutcome = 'verified' | 'different' | 'missing' | 'extra' | 'changing';

/** A record that a comparison did not find equal. It has no values, as they may be personal. */
export interface SyncItem {
  bucket: Exclude<SyncOutcome, 'verified'>;
  path: string;
  entity: string;
  sourceId: string | null;
  targetId: string | null;
  /** The fields that differ. */
  reason?: string;
}

export interface Comparison {
  source: string;
  target: string;
  at: string;
  records: Record<SyncOutcome, number>;
  /** How many records differ in each field, as `entity.field`. */
  drift: Record<string, number>;
  repaired: number;
}

export interface Traffic {
  passed: number;
  writes: number;
  replayed: number;
  rolledBack: number;
  refused: number;
}

export const trafficIn = ({ passed, writes, replayed, rolledBack, refused }: Traffic): Traffic => ({
  passed,
  writes,
  replayed,
  rolledBack,
  refused,
});

export interface SyncProgress extends Traffic {
  name: string;
  action: SyncAction;
  listening: Partial<Record<Side, string>>;
  verification?: Comparison;
}

export const syncSetStates = { new: 'Not started', syncing: 'Syncing', paused: 'Paused' } as const;

export interface EndpointStatus {
  /** As `source POST /contacts`. */
  id: string;
  entity: string;
  mode: Mode;
}

export interface Ids {
  entity: string;
  sourceId: string | null;
  targetId: string | null;
}

export interface Conflict extends Ids {
  at: string;
  field: string;
  winner: Side;
}

export interface DeadLetter extends Ids {
  to: Side;
  reason: string;
}

export const recordName = ({ entity, sourceId, targetId }: Ids): string =>
  `${entity} ${sourceId ?? '–'} / ${targetId ?? '–'}`;

/** As the store has it, whether or not anything runs. */
export interface SyncSetStatus {
  name: string;
  state: keyof typeof syncSetStates;
  proxies: (Traffic & { host: string; pid: number; listening: SyncProgress['listening'] })[];
  /** Records with something still to send, by where to. Those that wait for a user are `onDemand`. */
  backlog: Record<Side | 'onDemand', number>;
  lagSeconds: number;
  conflicts: number;
  latestConflicts: Conflict[];
  deadLetters: number;
  firstDeadLetters: DeadLetter[];
  verification: Comparison | null;
  endpoints: EndpointStatus[];
  findings: Finding[];
}
