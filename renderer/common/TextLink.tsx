import { Anchor } from '@mantine/core';
import { createLink } from '@tanstack/react-router';
import type { ComponentPropsWithRef, ReactNode } from 'react';

function PlainAnchor(props: ComponentPropsWithRef<'a'>): ReactNode {
  return <Anchor size="sm" {...props} />;
}

export const TextLink = createLink(PlainAnchor);
