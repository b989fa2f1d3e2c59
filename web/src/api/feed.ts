import type { ServerFrame } from "./frames";
import type { Block } from "./types";

/**
 * The blocks as one link has told of them, which is what its patches apply to.
 * The page's own store will not do: it also takes in the replies to requests.
 */
export class Feed {
  private readonly known = new Map<string, Block>();

  /** Returns, whole, the blocks that a frame changes. */
  apply({ changed = [], patched = [], deleted = [] }: Extract<ServerFrame, { type: "blocks" }>): Block[] {
    const blocks = [...changed, ...patched.map((patch) => ({ ...this.known.get(patch.id), ...patch }) as Block)];
    for (const block of blocks) this.known.set(block.id, block);
    for (const id of deleted) this.known.delete(id);
    return blocks;
  }
}
