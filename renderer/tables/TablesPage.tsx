import { Button } from '@mantine/core';
import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { useLive } from '../app/queries.ts';
import { Empty } from '../common/Empty.tsx';
import { Grid } from '../common/Grid.tsx';
import { Loaded } from '../common/Loaded.tsx';
import { Page } from '../common/Page.tsx';
import { TextLink } from '../common/TextLink.tsx';
import { useStatus, StateBadge } from './StateBadge.tsx';

function State({ name }: { name: string }): ReactNode {
  const { data, isError } = useStatus(name);
  return isError ? 'Out of reach' : data && <StateBadge status={data} />;
}

export function TablesPage(): ReactNode {
  const actions = (
    <Button component={Link} to="/start/tables">
      Move tables
    </Button>
  );
  return (
    <Page
      title="Tables"
      intro="A table set copies a live database into PostgreSQL, and follows it until you cut over."
      actions={actions}
    >
      <Loaded query={useLive('tables.list', {})}>
        {({ sets }) =>
          sets.length === 0 ? (
            <Empty title="No table sets yet">
              The source can be MySQL, MariaDB or PostgreSQL, and stays in use throughout.
            </Empty>
          ) : (
            <Grid
              label="Table sets"
              rows={sets}
              keyOf={({ name }) => name}
              columns={[
                {
                  name: 'Name',
                  width: 200,
                  cell: ({ name }) => (
                    <TextLink to="/tables/$name" params={{ name }} fw={600}>
                      {name}
                    </TextLink>
                  ),
                },
                { name: 'Source', cell: ({ source }) => source },
                { name: 'Target', cell: ({ target }) => target },
                {
                  name: 'State',
                  width: 150,
                  right: true,
                  cell: ({ name }) => <State name={name} />,
                },
              ]}
            />
          )
        }
      </Loaded>
    </Page>
  );
}
