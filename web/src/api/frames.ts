import type { Block, BlockEvent } from "./types";

/** More of an unfinished item's text or, with `replace`, all of it so far. */
export interface Delta {
  item: string;
  kind: "text" | "thinking";
  text: string;
  replace: boolean;
}

/** The fields of a block that have changed since the link last told of it. */
export type BlockPatch = Pick<Block, "id"> & Partial<Block>;

export type ServerFrame =
  | { type: "events"; block_id: string; events: BlockEvent[] }
  | ({ type: "delta"; block_id: string } & Delta)
  | { type: "blocks"; changed?: Block[]; patched?: BlockPatch[]; deleted?: string[] }
  | { type: "error"; block_id?: string; code: string; detail: string }
  | { type: "ping" };

export type ClientFrame =
  { type: "subscribe"; block_id: string; after: number } | { type: "unsubscribe"; block_id: string };
