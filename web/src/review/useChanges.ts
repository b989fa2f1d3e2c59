import { useEffect, useRef, useState } from "preact/hooks";
import { hasCode } from "../api/http";
import type { Block, Comment } from "../api/types";
import { isBusy } from "../blocks/status";
import { usePolling, useResource } from "../lib/hooks";
import { syncCount } from "../state/blocks";
import { pageVisible } from "../state/display";
import type { DiffSource } from "../state/routes";
import { reviewApi } from "./api";
import { type ReadDiff, readDiff } from "./files";

/** How long after one look at a busy block's files the next is taken. */
const FOLLOW_MS = 2000;

const nullOutsideRepository = (error: unknown) => (hasCode(error, "not_a_repository") ? null : Promise.reject(error));

/**
 * A block's diff, which is null outside a repository, with its comments and how its branch stands.
 * They follow a busy agent. For an idle one they are read again only when something may have changed them.
 */
export function useChanges(block: Block, source: DiffSource) {
  const { id } = block;
  const busy = isBusy(block);
  const causes = [id, block.cwd, busy || block.last_seq, syncCount.value];

  const last = useRef<ReadDiff>(undefined);
  async function loadDiff(): Promise<ReadDiff> {
    const diff = await reviewApi.diff(id, source);
    last.current = readDiff(diff, last.current);
    return last.current;
  }
  const diff = useResource(() => loadDiff().catch(nullOutsideRepository), causes);
  const git = useResource(() => reviewApi.status(id), causes);
  const comments = useComments(id, [...causes, block.pending, diff.data]);

  const following = busy && pageVisible.value;
  usePolling(diff, FOLLOW_MS, following);
  usePolling(git, FOLLOW_MS, following);

  function refresh(): void {
    for (const resource of [diff, git, comments]) resource.reload();
  }
  // The person may have been at work in a terminal.
  useEffect(() => {
    addEventListener("focus", refresh);
    return () => removeEventListener("focus", refresh);
  });

  return { diff, git, comments, refresh };
}

const NONE: Comment[] = [];

function useComments(blockId: string, causes: unknown[]) {
  const { data = NONE, error, reload } = useResource(() => reviewApi.comments(blockId), causes);
  // The reader's own change shows at once, and stands until the list has been read again.
  const [edited, setEdited] = useState<{ from: Comment[]; list: Comment[] }>();
  const list = edited?.from === data ? edited.list : data;
  const latest = useRef({ from: data, list });
  latest.current = { from: data, list };

  function edit(change: (list: Comment[]) => Comment[]): void {
    setEdited({ ...latest.current, list: change(latest.current.list) });
    reload();
  }
  return {
    list,
    error,
    reload,
    put: (saved: Comment) =>
      edit((all) =>
        all.some(({ id }) => id === saved.id)
          ? all.map((each) => (each.id === saved.id ? saved : each))
          : [...all, saved],
      ),
    drop: (gone: string) => edit((all) => all.filter(({ id }) => id !== gone)),
  };
}

export type Comments = ReturnType<typeof useComments>;
