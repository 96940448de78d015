import { Button, Group, SimpleGrid, Stack, Textarea, TextInput, Title } from '@mantine/core';
import { useMutation, useQueryClient } from '@tanstack/react-query';
import { Link, useNavigate } from '@tanstack/react-router';
import { useState, type ChangeEvent, type ReactNode } from 'react';
import { call } from '../app/api.ts';
import { FindingAlert } from '../common/FindingAlert.tsx';
import { LocationInput } from './LocationInput.tsx';
import { SETS } from './useSets.ts';

const BLANK = { name: '', source: '', staging: '', paths: '', exclude: '' };
type Field = keyof typeof BLANK;

interface FieldProps {
  value: string;
  error: string | undefined;
  onChange: (event: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) => void;
}

const lines = (text: string): string[] => text.split(/\r?\n/).filter((line) => line.trim() !== '');

export function NewSetPage(): ReactNode {
  const [values, setValues] = useState(BLANK);
  const navigate = useNavigate();
  const queries = useQueryClient();
  const create = useMutation({
    mutationFn: () =>
      call('sets.create', {
        ...values,
        paths: lines(values.paths),
        exclude: lines(values.exclude),
      }),
    async onSuccess({ set, findings }) {
      await queries.refetchQueries({ queryKey: SETS });
      await navigate({
        to: '/sets/$id',
        params: { id: set.id },
        state: { findings },
        replace: true,
      });
    },
  });
  const { error } = create;

  const change =
    (name: Field) =>
    (value: string): void => {
      setValues((earlier) => ({ ...earlier, [name]: value }));
      if (error?.field === name) create.reset();
    };
  const field = (name: Field): FieldProps => ({
    value: values[name],
    error: error?.field === name ? `${error.finding.message} ${error.finding.remedy}` : undefined,
    onChange: (event) => {
      change(name)(event.currentTarget.value);
    },
  });

  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        create.mutate();
      }}
    >
      <Stack>
        <Title order={1} size="h2">
          New migration set
        </Title>
        <TextInput label="Name" required autoFocus autoComplete="off" {...field('name')} />
        <LocationInput
          label="Source"
          description="The content to move: a folder, s3://bucket/prefix, or an Azure container URL. It is only ever read."
          required
          onPick={change('source')}
          {...field('source')}
        />
        <LocationInput
          label="Staging container"
          description="Where the content waits for its new home: a folder, bucket or container outside the source."
          required
          onPick={change('staging')}
          {...field('staging')}
        />
        <SimpleGrid cols={2}>
          <Textarea
            label="Paths"
            description="One a line, like /documents. Leave empty to take everything."
            rows={4}
            spellCheck={false}
            {...field('paths')}
          />
          <Textarea
            label="Exclusions"
            description="One a line, like *.tmp or /archive/2019."
            rows={4}
            spellCheck={false}
            {...field('exclude')}
          />
        </SimpleGrid>
        {error && !Object.hasOwn(BLANK, error.field ?? '') && (
          <FindingAlert finding={error.finding} />
        )}
        <Group justify="flex-end">
          <Button variant="default" component={Link} to="/">
            Cancel
          </Button>
          <Button type="submit" loading={create.isPending}>
            Create set
          </Button>
        </Group>
      </Stack>
    </form>
  );
}
