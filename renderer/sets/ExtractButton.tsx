import { Button, Group, Modal, Stack, Switch, Text } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { useMutation } from '@tanstack/react-query';
import { useNavigate } from '@tanstack/react-router';
import { useState, type ReactNode } from 'react';
import type { SetView } from '../../shared/sets.ts';
import { call } from '../app/api.ts';
import { FindingAlert } from '../common/FindingAlert.tsx';

/** Starts an extraction, or leads to the one that is running. */
export function ExtractButton({
  set,
  variant,
}: {
  set: SetView;
  variant: 'filled' | 'default';
}): ReactNode {
  const [opened, dialog] = useDisclosure(false);
  const navigate = useNavigate();
  const watch = (run: string): void => void navigate({ to: '/runs/$run', params: { run } });
  const running = set.lastRun?.status === 'running' ? set.lastRun.run : undefined;
  return (
    <>
      <Button
        variant={variant}
        miw="max-content"
        onClick={
          running === undefined
            ? dialog.open
            : () => {
                watch(running);
              }
        }
      >
        {running === undefined ? 'Extract…' : 'Watch run'}
      </Button>
      <Modal.Root opened={opened} onClose={dialog.close}>
        <Modal.Overlay />
        <Modal.Content>
          <Modal.Header role="presentation">
            <Modal.Title fw={600}>Extract {set.name}</Modal.Title>
          </Modal.Header>
          <Modal.Body>
            <ExtractForm name={set.name} onStarted={watch} onCancel={dialog.close} />
          </Modal.Body>
        </Modal.Content>
      </Modal.Root>
    </>
  );
}

interface FormProps {
  name: string;
  onStarted: (run: string) => void;
  onCancel: () => void;
}

function ExtractForm({ name, onStarted, onCancel }: FormProps): ReactNode {
  const [overwriteStaging, setOverwriteStaging] = useState(false);
  const start = useMutation({
    mutationFn: () => call('sets.extract', { name, overwriteStaging }),
    onSuccess: ({ run }) => {
      onStarted(run);
    },
  });
  return (
    <Stack>
      <Text size="sm">
        Copies the set into its staging container. After the first time, only what has changed is
        read. The source is never written to.
      </Text>
      <Switch
        label="Overwrite staging container"
        description="Reads everything again and rebuilds the node index. Blobs are kept, so none is uploaded twice. You need this only after changing the set's paths."
        checked={overwriteStaging}
        onChange={(event) => {
          setOverwriteStaging(event.currentTarget.checked);
        }}
      />
      {start.error && <FindingAlert finding={start.error.finding} />}
      <Group justify="flex-end">
        <Button variant="default" onClick={onCancel}>
          Cancel
        </Button>
        <Button
          data-autofocus
          loading={start.isPending}
          onClick={() => {
            start.mutate();
          }}
        >
          Start extraction
        </Button>
      </Group>
    </Stack>
  );
}
