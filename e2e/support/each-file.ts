import * as fc from 'fast-check';

fc.configureGlobal({ seed: 20261225, numRuns: 300 });

// Code under test must never see the developer's own credentials, proxy or state.
for (const name of Object.keys(process.env)) {
  if (/^(?:AWS_|AZURE_|CROSSDOCK_)|_PROXY$/i.test(name)) delete process.env[name];
}
process.env.AWS_EC2_METADATA_DISABLED = 'true';
