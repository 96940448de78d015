import { Text } from '@mantine/core';
import {
  createHashHistory,
  createRootRoute,
  createRoute,
  createRouter,
} from '@tanstack/react-router';
import { RunPage } from '../runs/RunPage.tsx';
import { NewSetPage } from '../sets/NewSetPage.tsx';
import { SetListPage } from '../sets/SetListPage.tsx';
import { SetPage } from '../sets/SetPage.tsx';
import { Frame } from './Frame.tsx';

const root = createRootRoute({
  component: Frame,
  notFoundComponent: () => <Text>There is no such page.</Text>,
});
const getParentRoute = (): typeof root => root;

const setList = createRoute({ getParentRoute, path: '/', component: SetListPage });
const newSet = createRoute({ getParentRoute, path: '/new-set', component: NewSetPage });
const set = createRoute({ getParentRoute, path: '/sets/$id', component: SetPage });
const run = createRoute({ getParentRoute, path: '/runs/$run', component: RunPage });

export const router = createRouter({
  routeTree: root.addChildren([setList, newSet, set, run]),
  // The address's own path and query stay as they are, so a reload keeps the token.
  history: createHashHistory(),
});

declare module '@tanstack/react-router' {
  interface Register {
    router: typeof router;
  }
}
