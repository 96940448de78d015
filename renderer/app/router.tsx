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

export const router = createRouter({
  routeTree: root.addChildren([
    createRoute({ getParentRoute, path: '/', component: SetListPage }),
    createRoute({ getParentRoute, path: '/new-set', component: NewSetPage }),
    createRoute({ getParentRoute, path: '/sets/$id', component: SetPage }),
    createRoute({ getParentRoute, path: '/runs/$run', component: RunPage }),
  ]),
  // The address's own path and query stay as they are, so a reload keeps the token.
  history: createHashHistory(),
});

declare module '@tanstack/react-router' {
  interface Register {
    router: typeof router;
  }
}
