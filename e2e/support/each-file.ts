import * as fc from 'fast-check';
import { NO_METADATA_SERVICE } from './servers.ts';

fc.configureGlobal({ seed: 20261225, numRuns: 300 });

// Code under test must never see the developer's own credentials, proxy or state.
for (const name of Object.keys(process.env)) {
  if (/^(?:AWS_|AZURE_|CROSSDOCK_)|_PROXY$/i.test(name)) delete process.env[name];
}
Object.assign(process.env, NO_METADATA_SERVICE);
