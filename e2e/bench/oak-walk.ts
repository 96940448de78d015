// The scan that an extraction makes, with every value decoded, in a process of its own.
import { openOak } from '../../electron/engine/sources/oak/oak-repository.ts';
import { isOutline } from '../../electron/engine/staging/node.ts';
import { parseLocation } from '../../electron/engine/stores/parse-location.ts';

const repository = openOak(parseLocation(process.argv[2]), {});
const started = performance.now();
const selection = { paths: ['/content'], excludes: () => false, includeVersions: false };
let nodes = 0;
for await (const events of repository.scan(selection, new AbortController().signal))
  for (const { node } of events) if (!isOutline(node)) nodes++;
console.log(JSON.stringify({ nodes, seconds: (performance.now() - started) / 1000 }));
