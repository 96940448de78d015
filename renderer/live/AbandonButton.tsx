import type { ReactNode } from 'react';
import { Confirmation } from '../common/Confirmation.tsx';
import { DialogButton } from '../common/DialogButton.tsx';
import { useStart } from './useLiveRuns.ts';

interface Props {
  kind: 'tables' | 'topics';
  name: string;
  children: ReactNode;
}

export function AbandonButton({ kind, name, children }: Props): ReactNode {
  const start = useStart(kind, name);
  return (
    <DialogButton label="Abandon…" title={`Abandon ${name}`} size="xs">
      {(close) => (
        <Confirmation submit="Abandon" act={() => start({ action: 'abandon' })} onClose={close}>
          {children}
        </Confirmation>
      )}
    </DialogButton>
  );
}
