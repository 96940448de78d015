import type { ConnectionInput } from '../../shared/connections.ts';

export const KINDS = {
  s3: 'S3',
  azure: 'Azure',
  folder: 'Folder',
  postgres: 'PostgreSQL',
  mysql: 'MySQL or MariaDB',
  kafka: 'Kafka',
};

export type FieldName = Exclude<keyof ConnectionInput, 'kind' | 'signIn' | 'name'>;

export const FIELDS: Record<FieldName, { label: string; placeholder?: string }> = {
  folder: { label: 'Folder' },
  endpoint: { label: 'Endpoint', placeholder: 'Empty for the public cloud' },
  region: { label: 'Region', placeholder: 'Found by itself' },
  profile: { label: 'Profile', placeholder: 'As in ~/.aws/config' },
  account: { label: 'Storage account' },
  path: { label: 'Bucket or container', placeholder: 'Optional, as name/prefix' },
  expiresAt: { label: 'Token expires', placeholder: 'Optional, as 2030-01-31T18:00Z' },
  accessKeyId: { label: 'Access key ID' },
  secretAccessKey: { label: 'Secret access key' },
  sessionToken: { label: 'Session token', placeholder: 'Only for temporary keys' },
  accountKey: { label: 'Account key' },
  sas: { label: 'SAS URL or token' },
  user: { label: 'User' },
  password: { label: 'Password' },
  tls: { label: 'TLS' },
  certificate: { label: 'Client certificate', placeholder: 'Optional, a PEM file with its key' },
};

const DATABASE_FIELDS = {
  endpoint: { label: 'Server', placeholder: 'As host or host:port' },
  path: { label: 'Database', placeholder: 'Optional' },
};

/** What servers call the fields that they share with stores. */
export const OWN_FIELDS: Partial<Record<ConnectionInput['kind'], Partial<typeof FIELDS>>> = {
  postgres: DATABASE_FIELDS,
  mysql: DATABASE_FIELDS,
  kafka: { endpoint: { label: 'Brokers', placeholder: 'As host:port, host:port' } },
};

export const TLS_CHOICES = [
  { value: '', label: 'Verified, except to this computer' },
  { value: 'verify-full', label: 'Verified' },
  { value: 'require', label: 'Encrypted, but not verified' },
  { value: 'disable', label: 'Off' },
];

const S3: FieldName[] = ['endpoint', 'region', 'path'];
const AZURE: FieldName[] = ['account', 'endpoint', 'path'];
const SASL: FieldName[] = ['endpoint', 'tls', 'user', 'password', 'certificate'];

/** The fields of each way of signing in, in the order in which they are asked for. */
export const ASKED: Record<ConnectionInput['signIn'], FieldName[]> = {
  none: ['folder'],
  keys: ['accessKeyId', 'secretAccessKey', 'sessionToken', 'expiresAt', ...S3],
  profile: ['profile', ...S3],
  environment: S3,
  sas: ['sas', ...AZURE],
  'account-key': ['accountKey', ...AZURE],
  entra: AZURE,
  password: ['endpoint', 'path', 'user', 'password', 'tls'],
  'no-sasl': ['endpoint', 'tls', 'certificate'],
  plain: SASL,
  'scram-sha-256': SASL,
  'scram-sha-512': SASL,
};

export const HINTS: Partial<Record<ConnectionInput['signIn'], string>> = {
  profile: 'Uses a profile of the AWS command line, SSO included.',
  environment: "Uses the AWS variables, the default profile or this machine's role.",
  sas: 'A whole SAS URL is enough: it names the account and the container.',
  entra: "Uses the Azure variables, the Azure command line's sign-in or this machine's identity.",
};
