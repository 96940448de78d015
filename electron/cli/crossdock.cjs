#!/usr/bin/env node
// Node sizes its pool of file threads at first use, which loading an ES module already is.
// The default of four leaves a network share or a disk's flushes mostly idle.
process.env.UV_THREADPOOL_SIZE ??= '16';
void import('./cli.js');
