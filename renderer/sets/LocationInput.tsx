import { Button, TextInput, type TextInputProps } from '@mantine/core';
import { useMutation, useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { call } from '../app/api.ts';

/** A text field for a location, with a folder dialog where the host has one. */
export function LocationInput({
  onPick,
  ...props
}: TextInputProps & { onPick: (folder: string) => void }): ReactNode {
  const abilities = useQuery({
    queryKey: ['abilities'],
    queryFn: () => call('host.abilities', {}),
    staleTime: Infinity,
  });
  const pick = useMutation({
    mutationFn: () => call('host.pickFolder', {}),
    onSuccess({ folder }) {
      if (folder !== null) onPick(folder);
    },
  });
  const browse = abilities.data?.pickFolder && (
    <Button
      size="compact-sm"
      variant="subtle"
      onClick={() => {
        pick.mutate();
      }}
    >
      Browse…
    </Button>
  );
  return (
    <TextInput
      autoComplete="off"
      spellCheck={false}
      rightSection={browse}
      rightSectionWidth={browse ? 90 : 0}
      {...props}
    />
  );
}
