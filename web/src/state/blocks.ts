import { computed, signal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import { api } from "../api/client";
import { hasStatus, type Query } from "../api/http";
import type { Block } from "../api/types";
import { type Resource, useResource, useSelector } from "../lib/hooks";

const RECENT_RUNS = 50;

/** Every block that the page knows, kept current by the socket. */
export const blocks = signal<ReadonlyMap<string, Block>>(new Map());
/** Counts the times that the list was read afresh. What was fetched before may have missed changes. */
export const syncCount = signal(0);

// A list that was read before a deletion must not bring the block back.
const deleted = new Set<string>();
// The blocks whose trees are in view. The usual lists may leave them out, so they are loaded on their own.
const viewed = new Set<string>();

/** The blocks that stand on their own, newest first. Sessions lead, so that a script's runs do not bury them. */
export const topBlocks = computed(() =>
  [...blocks.value.values()]
    .filter((block) => !block.parent_id && !block.batch_id && !block.archived)
    .sort(
      (a, b) =>
        Number(a.kind === "run") - Number(b.kind === "run") || Date.parse(b.created_at) - Date.parse(a.created_at),
    ),
);

export const projects = computed(() =>
  [...Map.groupBy(topBlocks.value, (block) => block.project || block.cwd)].map(([path, members]) => ({
    path,
    members,
  })),
);

export const childrenByParent = computed(() => Map.groupBy(blocks.value.values(), (block) => block.parent_id));

export function descendantsOf(id: string): Block[] {
  return (childrenByParent.value.get(id) ?? []).flatMap((child) => [child, ...descendantsOf(child.id)]);
}

export function applyChanges(changed: readonly Block[], deletedIds: readonly string[] = []): void {
  const next = new Map(blocks.peek());
  for (const id of deletedIds) {
    deleted.add(id);
    next.delete(id);
  }
  for (const block of changed) {
    const known = next.get(block.id);
    if (!deleted.has(block.id) && (!known || supersedes(block, known))) next.set(block.id, block);
  }
  blocks.value = next;
}

function supersedes(block: Block, known: Block): boolean {
  return block.version === known.version ? block.last_seq >= known.last_seq : block.version > known.version;
}

/** Takes in the block that an action returns, so that its effect shows at once. */
export async function remember(reply: Promise<Block>): Promise<Block> {
  const block = await reply;
  applyChanges([block]);
  return block;
}

/** Reads the lists afresh, and forgets the blocks that went while the socket was down. */
export async function resync(): Promise<void> {
  const before = blocks.peek();
  const lists = await Promise.all([
    allPages({ kind: "session", parent_id: "none" }),
    allPages({ attention: true, archived: "any" }),
    ...["running", "waiting", "queued"].map((state) => allPages({ state, archived: true })),
    api.blocks({ kind: "run", limit: RECENT_RUNS }).then((page) => page.blocks),
  ]);
  const kept = new Set([...lists.flat().map(({ id }) => id), ...[...viewed].flatMap(treeIds)]);
  blocks.value = new Map([...blocks.peek()].filter(([id, block]) => kept.has(id) || block !== before.get(id)));
  applyChanges(lists.flat());
  syncCount.value++;
}

export async function allPages(query: Query, cursor?: string): Promise<Block[]> {
  const page = await api.blocks({ ...query, cursor, limit: 200 });
  return page.next_cursor ? [...page.blocks, ...(await allPages(query, page.next_cursor))] : page.blocks;
}

function treeIds(id: string): string[] {
  return [id, ...descendantsOf(id).map((block) => block.id)];
}

/** Keeps a block and its descendants in the store, for as long as a view needs them. */
export function useTree(id: string): Resource<Block[]> {
  useLayoutEffect(() => {
    viewed.add(id);
    return () => void viewed.delete(id);
  }, [id]);
  return useResource(() => loadTree(id), [id, syncCount.value]);
}

async function loadTree(id: string): Promise<Block[]> {
  const gone = new Set(treeIds(id));
  const tree = await api.tree(id).then(
    (reply) => reply.blocks,
    (error) => (hasStatus(error, 404) ? [] : Promise.reject(error)),
  );
  for (const block of tree) gone.delete(block.id);
  applyChanges(tree, [...gone]);
  return tree;
}

export function useBlock(id: string | null | undefined): Block | undefined {
  return useSelector(() => (id ? blocks.value.get(id) : undefined), [id]);
}
