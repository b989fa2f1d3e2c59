import type { Block } from "../api/types";
import { isBusy, isInTurn, type StatusName, statusOf } from "../blocks/status";

const FATES: Partial<Record<StatusName, string>> = {
  interrupted: "interrupted",
  error: "failed",
  timeout: "failed",
  rate_limited: "failed",
  cancelled: "stopped",
};

interface Groups {
  running: Block[];
  /** On subagents of their own, for a slot, or for a usage limit to lift. */
  waiting: Block[];
  finished: Block[];
}

/** What has become of the subagents that are not running, as "3 interrupted, 1 failed". */
export function describeRest({ waiting, finished }: Groups): string {
  const words = [...waiting.map(() => "waiting"), ...finished.map((block) => FATES[statusOf(block).name] ?? "idle")];
  return ["waiting", "interrupted", "failed", "stopped", "idle"]
    .map((word) => ({ word, count: words.filter((other) => other === word).length }))
    .flatMap(({ word, count }) => (count > 0 ? `${count} ${word}` : []))
    .join(", ");
}

/** Sorts subagents into groups, each by depth and then by age. */
export function groupSubagents(subagents: Block[]): Groups {
  const sorted = subagents.toSorted((a, b) => a.depth - b.depth || Date.parse(a.created_at) - Date.parse(b.created_at));
  const isWaiting = (block: Block) => (isBusy(block) || block.limited === "waiting") && !isInTurn(block);
  return {
    running: sorted.filter(isInTurn),
    waiting: sorted.filter(isWaiting),
    finished: sorted.filter((block) => !isBusy(block) && !isWaiting(block)),
  };
}
