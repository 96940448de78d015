import type { Input, Outputs, Procedure } from '../../shared/contract.ts';
import type { Engine } from '../engine/engine.ts';
import type { Host } from '../engine/services.ts';

export type Procedures = {
  [Name in Procedure]: (input: Input<Name>) => Outputs[Name] | Promise<Outputs[Name]>;
};

const RUNS_SHOWN = 50;

export function procedures(engine: Engine, host: Host): Procedures {
  return {
    'host.abilities': () => ({ pickFolder: host.pickFolder !== undefined }),
    'host.pickFolder': async () => ({ folder: (await host.pickFolder?.()) ?? null }),
    'sets.list': () => ({ sets: engine.listSets() }),
    'sets.create': (input) => engine.createSet(input),
    'sets.extract': (input) => ({ run: engine.extract(input).id }),
    'runs.list': ({ set }) => ({ runs: engine.runs.list(RUNS_SHOWN, engine.showSet(set).name) }),
    'runs.show': ({ run }) => engine.runs.report(run),
    'runs.stop': ({ run }) => {
      engine.runs.requestStop(run);
      return { run };
    },
  };
}
