import { invalidInput } from '../../../../shared/findings.ts';
import { joinLocation, parseEndpoint, splitLocation } from '../location-parts.ts';
import type { LocationParser } from '../location.ts';
import { environmentEndpoint, environmentKeys, type S3Address } from './s3-address.ts';

export const parseS3Location: LocationParser = (typed) => {
  if (!/^s3:\/\//i.test(typed)) return undefined;
  const { root: bucket, prefix, options } = splitLocation(typed, ['endpoint', 'region', 'profile']);
  if (!/^[a-z0-9][\w.-]{1,254}$/i.test(bucket)) {
    throw invalidInput(
      'The S3 location has no valid bucket name.',
      'Write s3://bucket/prefix. Put a server in ?endpoint=URL, and keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or a profile.',
    );
  }
  const region = options.region?.toLowerCase();
  if (region !== undefined && !/^[\w-]+$/.test(region)) {
    throw invalidInput(`"${region}" is not a region.`, 'Write it like eu-west-1.');
  }
  const endpoint = options.endpoint === undefined ? undefined : parseEndpoint(options.endpoint);
  const address: S3Address = { bucket, prefix, endpoint, region, profile: options.profile };
  const text = joinLocation('s3', bucket, prefix, { endpoint, region, profile: options.profile });
  return {
    text,
    label: text,
    place: () => `s3:${endpoint ?? environmentEndpoint() ?? ''}/${bucket}/${prefix}`,
    credentialHome: () => (environmentKeys(address) ? 'nowhere' : 'files'),
    open: async (context) => (await import('./s3-store.ts')).openS3Store(address, text, context),
  };
};
