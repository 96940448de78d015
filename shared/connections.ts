import * as z from 'zod';
import { typedText } from './typed-text.ts';

const text = typedText.optional();

/** In bytes, of a file or of pasted text. */
export const LONGEST_IMPORT = 500_000;

/** The fields that are encrypted at rest, and never shown again. */
export const SECRET_FIELDS = [
  'accessKeyId',
  'secretAccessKey',
  'sessionToken',
  'accountKey',
  'sas',
  'password',
] as const;
export type SecretField = (typeof SECRET_FIELDS)[number];

export const SASL_MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512'] as const;

export const SIGN_INS = {
  folder: ['none'],
  s3: ['keys', 'profile', 'environment'],
  azure: ['sas', 'account-key', 'entra'],
  postgres: ['password'],
  mysql: ['password'],
  kafka: ['no-sasl', ...SASL_MECHANISMS],
} as const;

/** Where each server's own tools look for a password. */
export const PASSWORD_VARIABLES = {
  postgres: 'PGPASSWORD',
  mysql: 'MYSQL_PWD',
  kafka: 'KAFKA_PASSWORD',
};

/** `require` encrypts, and only `verify-full` also checks whom it is talking to. */
export const TLS_MODES = ['verify-full', 'require', 'disable'] as const;
export type TlsMode = (typeof TLS_MODES)[number];

export const isDatabase = (kind: string): kind is 'postgres' | 'mysql' =>
  kind === 'postgres' || kind === 'mysql';

/** Whether it is reached by a host and a port, and is no store. */
export const isServer = (kind: string): kind is 'postgres' | 'mysql' | 'kafka' =>
  isDatabase(kind) || kind === 'kafka';

/** A connection as it is typed. Which fields count depends on `kind` and `signIn`. */
export const connectionInputSchema = z.object({
  name: z.string().max(200),
  kind: z.enum(['folder', 's3', 'azure', 'postgres', 'mysql', 'kafka']),
  signIn: z.enum([
    ...SIGN_INS.folder,
    ...SIGN_INS.s3,
    ...SIGN_INS.azure,
    ...SIGN_INS.postgres,
    ...SIGN_INS.kafka,
  ]),
  folder: text,
  endpoint: text,
  region: text,
  profile: text,
  account: text,
  user: text,
  tls: text,
  /** A PEM file with a client certificate and its key, for Kafka. */
  certificate: text,
  /** Where browsing starts, as `bucket/prefix`, since a credential may be unable to list buckets. Or a database. */
  path: text,
  expiresAt: text,
  accessKeyId: text,
  secretAccessKey: text,
  sessionToken: text,
  accountKey: text,
  sas: text,
  password: text,
});
export type ConnectionInput = z.infer<typeof connectionInputSchema>;

export interface ConnectionView extends Omit<ConnectionInput, SecretField> {
  /** What to type for it, as `name:bucket/prefix`. */
  location: string;
  /** False for an import whose secret could not be read. */
  hasCredential: boolean;
}

/** One level of a store, for choosing a place in it. */
export interface Level {
  location: string;
  parent: string | null;
  /** False for a list of buckets, which is not itself a store. */
  choosable: boolean;
  folders: { name: string; location: string }[];
  files: number;
  truncated: boolean;
}

export type Protection = 'keychain' | 'passphrase' | 'key-file';

export interface SecretsStatus {
  /** Any one of these opens the secrets. */
  protection: Protection[];
  keyFile: string;
  locked: boolean;
  keychainAvailable: boolean;
}
