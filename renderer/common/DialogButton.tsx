import { Button, type ButtonProps } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import type { ReactNode } from 'react';
import { Dialog } from './Dialog.tsx';

interface Props extends Omit<ButtonProps, 'children'> {
  label: string;
  title: string;
  children: (close: () => void) => ReactNode;
  'aria-label'?: string;
}

export function DialogButton({ label, title, children, ...look }: Props): ReactNode {
  const [opened, { open, close }] = useDisclosure(false);
  return (
    <>
      <Button variant="default" onClick={open} {...look}>
        {label}
      </Button>
      {opened && (
        <Dialog title={title} onClose={close}>
          {children(close)}
        </Dialog>
      )}
    </>
  );
}
