import type { Block } from "../api/types";
import { isBusy, isInTurn } from "../blocks/status";

interface Groups {
  running: Block[];
  /** On subagents of their own, or for a slot. */
  waiting: Block[];
  finished: Block[];
}

/** Sorts subagents into groups, each by depth and then by age. */
export function groupSubagents(subagents: Block[]): Groups {
  const sorted = subagents.toSorted((a, b) => a.depth - b.depth || Date.parse(a.created_at) - Date.parse(b.created_at));
  const isWaiting = ({ state }: Block) => state === "waiting" || state === "queued";
  return {
    running: sorted.filter(isInTurn),
    waiting: sorted.filter(isWaiting),
    finished: sorted.filter((block) => !isBusy(block)),
  };
}
