import { spawnSync } from 'node:child_process';
import { condaTools, succeeds } from './setup.mjs';

/** Copies the dependencies of the Maven project in a folder. Returns whether it could. */
export function copyJars(project, outputDirectory, properties = {}) {
  if (spawnSync('mvn', ['--version']).error) condaTools('maven', ['maven']);
  return succeeds('mvn', [
    ...['-q', '-B', '-f', `${project}/pom.xml`],
    ...Object.entries({ ...properties, outputDirectory }).map(
      ([key, value]) => `-D${key}=${value}`,
    ),
    'dependency:copy-dependencies',
  ]);
}
