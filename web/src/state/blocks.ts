import { computed, signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { api } from "../api/client";
import type { Query } from "../api/http";
import type { Block } from "../api/types";
import { useResource, useSelector } from "../lib/hooks";

const RECENT_RUNS = 50;

/** Every block that the page knows, kept current by the socket. */
export const blocks = signal<ReadonlyMap<string, Block>>(new Map());
/** Counts the times that the list was read afresh. What was fetched before may have missed changes. */
export const syncCount = signal(0);

// A list that was read before a deletion must not bring the block back.
const deleted = new Set<string>();
// What views have loaded beyond the usual lists. A resync leaves it for them to load again.
const viewed = new Set<readonly Block[]>();

/** Sessions and runs that stand on their own, newest first. */
export const topBlocks = computed(() =>
  [...blocks.value.values()]
    .filter((block) => !block.parent_id && !block.batch_id && !block.archived)
    .sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at)),
);

export const projects = computed(() =>
  [...Map.groupBy(topBlocks.value, (block) => block.project || block.cwd)].map(([path, members]) => ({
    path,
    members,
  })),
);

/** What needs the person: open requests first, then the oldest. */
export const inbox = computed(() =>
  [...blocks.value.values()]
    .filter((block) => block.attention && !block.archived && !block.batch_id)
    .sort(
      (a, b) =>
        Math.sign(b.requests.length) - Math.sign(a.requests.length) ||
        Date.parse(a.created_at) - Date.parse(b.created_at),
    ),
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
    allPages({ attention: true }),
    api.blocks({ kind: "run", limit: RECENT_RUNS }).then((page) => page.blocks),
  ]);
  const kept = new Set([...lists, ...viewed].flat().map((block) => block.id));
  blocks.value = new Map([...blocks.peek()].filter(([id, block]) => kept.has(id) || block !== before.get(id)));
  applyChanges(lists.flat());
  syncCount.value++;
}

async function allPages(query: Query, cursor?: string): Promise<Block[]> {
  const page = await api.blocks({ ...query, cursor, limit: 200 });
  return page.next_cursor ? [...page.blocks, ...(await allPages(query, page.next_cursor))] : page.blocks;
}

/** Keeps blocks that the usual lists leave out in the store, for as long as a view needs them. */
export function useLoadedBlocks(load: () => Promise<Block[]> | undefined, inputs: unknown[]) {
  const resource = useResource(
    () =>
      load()?.then((loaded) => {
        applyChanges(loaded);
        return loaded;
      }),
    [...inputs, syncCount.value],
  );
  const { data } = resource;
  useEffect(() => {
    if (!data) return undefined;
    viewed.add(data);
    return () => void viewed.delete(data);
  }, [data]);
  return resource;
}

export function useBlock(id: string | null | undefined): Block | undefined {
  return useSelector(() => (id ? blocks.value.get(id) : undefined), [id]);
}
