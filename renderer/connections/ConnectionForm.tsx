import {
  Button,
  Checkbox,
  NativeSelect,
  PasswordInput,
  SimpleGrid,
  Text,
  TextInput,
} from '@mantine/core';
import { useState, type ReactNode } from 'react';
import {
  isServer,
  SECRET_FIELDS,
  SIGN_INS,
  type ConnectionInput,
  type ConnectionView,
} from '../../shared/connections.ts';
import { signInNames } from '../../shared/wording.ts';
import { call } from '../app/api.ts';
import { useAction } from '../app/queries.ts';
import { fieldsOf, useValues } from '../common/fields.ts';
import { FindingAlert } from '../common/FindingAlert.tsx';
import { Form } from '../common/Form.tsx';
import { Notice } from '../common/Notice.tsx';
import { ASKED, FIELDS, HINTS, KINDS, OWN_FIELDS, TLS_CHOICES } from './connection-fields.ts';
import { FolderButton } from './FolderButton.tsx';

interface Props {
  saved?: ConnectionView;
  /** What a new one starts as. */
  kind?: ConnectionInput['kind'];
  onSaved: (connection: ConnectionView) => void;
  onCancel: () => void;
  children?: ReactNode;
}

export function ConnectionForm({
  saved,
  kind: usual = 's3',
  onSaved,
  onCancel,
  children,
}: Props): ReactNode {
  const [connection, setConnection] = useValues<ConnectionInput>(
    saved ?? { name: '', kind: usual, signIn: SIGN_INS[usual][0] },
  );
  const [write, setWrite] = useState(false);
  const { kind, signIn } = connection;
  const edited = saved !== undefined;
  const save = useAction(() => call('connections.save', { connection, edited }), onSaved);
  const test = useAction(() => call('connections.test', { connection, edited, write }));
  const action = { ...save, error: save.error ?? test.error };
  const change = (changes: Partial<ConnectionInput>): void => {
    // The end of the old token says nothing of a new one.
    const stale = 'sessionToken' in changes && connection.expiresAt === saved?.expiresAt;
    setConnection({ ...changes, ...(stale && { expiresAt: undefined }) });
    test.reset();
  };
  const { text } = fieldsOf(connection, change, action);
  const keepsSecrets = saved?.hasCredential && saved.signIn === signIn;

  const testing = (
    <>
      <Button
        variant="default"
        loading={test.isPending}
        onClick={() => {
          save.reset();
          test.mutate();
        }}
      >
        Test connection
      </Button>
      {!isServer(kind) && (
        <Checkbox
          label="Try writing too"
          checked={write}
          onChange={(event) => {
            setWrite(event.currentTarget.checked);
            test.reset();
          }}
        />
      )}
    </>
  );
  return (
    <Form
      action={action}
      submit="Save"
      fields={['name', ...ASKED[signIn]]}
      onCancel={onCancel}
      aside={testing}
    >
      {children}
      <SimpleGrid cols={3} spacing="sm">
        <TextInput
          label="Name"
          disabled={edited}
          data-autofocus={edited ? undefined : true}
          {...text('name')}
        />
        <NativeSelect
          label="Kind"
          disabled={edited}
          data={Object.entries(KINDS).map(([value, label]) => ({ value, label }))}
          value={kind}
          onChange={(event) => {
            const chosen = event.currentTarget.value as typeof kind;
            change({ kind: chosen, signIn: SIGN_INS[chosen][0] });
          }}
        />
        <NativeSelect
          label="Sign-in"
          data={SIGN_INS[kind].map((value) => ({ value, label: signInNames[value] }))}
          {...text('signIn')}
        />
      </SimpleGrid>
      {HINTS[signIn] && <Text c="dimmed">{HINTS[signIn]}</Text>}
      <SimpleGrid cols={kind === 'folder' ? 1 : 2} spacing="sm" verticalSpacing="xs">
        {ASKED[signIn].map((name, index) => {
          const props = {
            ...(OWN_FIELDS[kind]?.[name] ?? FIELDS[name]),
            ...text(name),
            'data-autofocus': (edited && index === 0) || undefined,
          };
          if (name === 'tls') return <NativeSelect key={name} {...props} data={TLS_CHOICES} />;
          if (!(SECRET_FIELDS as readonly string[]).includes(name))
            return <TextInput key={name} {...props} />;
          const kept = keepsSecrets && name !== 'sessionToken';
          return (
            <PasswordInput
              key={name}
              {...props}
              {...(kept && { placeholder: 'Saved. Leave empty to keep it' })}
            />
          );
        })}
      </SimpleGrid>
      {kind === 'folder' && (
        <div>
          <FolderButton start={connection.folder ?? ''} onChoose={text('folder').onChange} />
        </div>
      )}
      {test.data?.status === 'complete' && (
        <Notice tone="success" title="The connection works.">
          {isServer(kind)
            ? `The ${kind === 'kafka' ? 'cluster' : 'database'} took the sign-in.`
            : write
              ? 'A small test object was written, read back and removed.'
              : 'The store answered, and can be read.'}
        </Notice>
      )}
      {test.data?.findings.map((finding, index) => (
        <FindingAlert key={index} finding={finding} reveal />
      ))}
    </Form>
  );
}
