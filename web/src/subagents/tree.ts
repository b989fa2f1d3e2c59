import type { Block } from "../api/types";
import { isBusy } from "../blocks/status";

export interface Groups {
  running: Block[];
  /** On subagents of their own, or for a slot. */
  waiting: Block[];
  finished: Block[];
}

/** Sorts subagents into groups, each by depth and then by age. */
export function groupSubagents(subagents: Block[]): Groups {
  const sorted = subagents.toSorted((a, b) => a.depth - b.depth || Date.parse(a.created_at) - Date.parse(b.created_at));
  const groups = Object.groupBy(sorted, (block) => {
    if (!isBusy(block)) return "finished";
    return block.state === "waiting" || block.state === "queued" ? "waiting" : "running";
  });
  return { running: [], waiting: [], finished: [], ...groups };
}
