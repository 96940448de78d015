import { ActionIcon, Box, Checkbox, Group, Paper, Text } from '@mantine/core';
import { IconChevronDown, IconChevronRight } from '@tabler/icons-react';
import { useQueryClient, type UseQueryResult } from '@tanstack/react-query';
import { useState, type ReactNode } from 'react';
import { choose, isChosen, isPartlyChosen } from '../../shared/path-choice.ts';
import { MAX_LIST, type TreeLevel } from '../../shared/sets.ts';
import { countOf, formatBytes, printable } from '../../shared/wording.ts';
import { POLL } from '../app/api.ts';
import { useAnswer } from '../app/queries.ts';
import { FindingAlert } from '../common/FindingAlert.tsx';
import { Loaded } from '../common/Loaded.tsx';
import { Notice } from '../common/Notice.tsx';

export interface Source {
  source: string;
  kind: string | undefined;
  set: string | undefined;
}
type Entry = TreeLevel['children'][number];

interface Tree {
  of: Source;
  paths: string[];
  onTick: (path: string, ticked: boolean) => void;
}

function useLevel(of: Source, path: string): UseQueryResult<TreeLevel> {
  return useAnswer(
    'sources.tree',
    { ...of, path },
    {
      refetchInterval: ({ state: { data } }) =>
        data !== undefined && !data.measured && !data.problem && POLL.run,
    },
  );
}

interface Props {
  of: Source;
  paths: string[];
  onChange: (paths: string[]) => void;
}

/** A source's folders with their sizes. Each is read when it is opened. */
export function PathTree({ of, paths, onChange }: Props): ReactNode {
  const queries = useQueryClient();
  const [refused, setRefused] = useState(false);
  const root = useLevel(of, '/');
  const onTick = (path: string, ticked: boolean): void => {
    const chosen = choose(paths, path, ticked, (folder) => {
      const level = queries.getQueryData<TreeLevel>(['sources.tree', { ...of, path: folder }]);
      return level && !level.truncated ? level.children.map((child) => child.path) : undefined;
    });
    setRefused(!chosen);
    if (chosen) onChange(chosen);
  };
  return (
    <>
      <Paper role="group" aria-label="Paths" h={290} p={6} style={{ overflowY: 'auto' }}>
        <Loaded query={root}>
          {(level) => (
            <Row
              entry={{ ...level, name: 'Everything', path: '/', isFolder: true }}
              measured={level.measured}
              tree={{ of, paths, onTick }}
            />
          )}
        </Loaded>
      </Paper>
      {refused && (
        <Notice tone="error" title={`That would take more than ${countOf(MAX_LIST, 'path')}.`}>
          Tick the folder that holds them, and name what to leave out under Exclusions.
        </Notice>
      )}
    </>
  );
}

function Row({
  entry,
  measured,
  tree,
}: {
  entry: Entry;
  measured: boolean;
  tree: Tree;
}): ReactNode {
  const { name, path, isFolder, files, bytes } = entry;
  const partly = isPartlyChosen(tree.paths, path);
  const [open, setOpen] = useState(path === '/' || partly);
  return (
    <>
      <Group gap={4} wrap="nowrap" mih={28} pr={6}>
        {isFolder ? (
          <ActionIcon
            variant="subtle"
            color="gray"
            size={24}
            aria-label={`Open ${name}`}
            aria-expanded={open}
            onClick={() => setOpen(!open)}
          >
            {open ? <IconChevronDown size={16} /> : <IconChevronRight size={16} />}
          </ActionIcon>
        ) : (
          <Box w={24} flex="none" />
        )}
        <Checkbox
          flex={1}

          label={printable(name)}
          checked={isChosen(tree.paths, path)}
          indeterminate={partly}
          onChange={(event) => tree.onTick(path, event.currentTarget.checked)}
        />
        <Text size="xs" c="dimmed" flex="none">
          {isFolder && countOf(files, (tree.of.kind ?? 'files') === 'files' ? 'file' : 'node')}
        </Text>
        <Text size="xs" w={80} ta="right" flex="none">
          {formatBytes(bytes)}
          {!measured && '…'}
        </Text>
      </Group>
      {open && <Level path={path} tree={tree} />}
    </>
  );
}

function Level({ path, tree }: { path: string; tree: Tree }): ReactNode {
  return (
    <Box role="group" aria-label={path} pl={20}>
      <Loaded query={useLevel(tree.of, path)}>
        {({ children, measured, truncated, problem }) => (
          <>
            {children.map((entry) => (
              <Row key={entry.path} entry={entry} measured={measured} tree={tree} />
            ))}
            <Text size="xs" c="dimmed" pl={28}>
              {children.length === 0 && 'Empty'}
              {truncated && 'It holds more than is shown here. Ticking it takes all of that.'}
            </Text>
            {problem && <FindingAlert finding={problem} />}
          </>
        )}
      </Loaded>
    </Box>
  );
}
