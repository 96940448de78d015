import { Option } from 'commander';

/** For a flag that may be repeated. */
export const collect = (value: string, earlier: string[] | false | undefined): string[] => [
  ...(Array.isArray(earlier) ? earlier : []),
  value,
];

export const jsonOption = (): Option => new Option('--json', 'print the result as one JSON object');

export const bandwidthOption = (): Option =>
  new Option('--bandwidth <rate>', 'limit each direction, as in 20MB/s or 100Mbps');

export const mapOption = (): Option =>
  new Option(
    '--map <from=to>',
    'put a path of the source elsewhere in the target; repeatable (default: as last ingested)',
  ).argParser(collect);
