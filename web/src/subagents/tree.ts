import type { Block } from "../api/types";
import { isBusy, isInTurn, isLimited, type StatusName, statusOf } from "../blocks/status";

const OUTCOMES: Partial<Record<StatusName, "failed" | "stopped">> = {
  error: "failed",
  timeout: "failed",
  setup_failed: "failed",
  rate_limited: "failed",
  cancelled: "stopped",
};

interface Groups {
  running: Block[];
  /** On subagents of their own, for a slot, or for a usage limit to lift. */
  waiting: Block[];
  /** By a crash or a usage limit. They go on when a person says so. */
  cut: Block[];
  finished: Block[];
}

/** What has become of the subagents that are not running, as "3 interrupted, 1 failed". */
export function describeRest({ waiting, cut, finished }: Groups): string {
  const counts = { waiting: waiting.length, interrupted: cut.length, failed: 0, stopped: 0, idle: 0 };
  for (const block of finished) counts[OUTCOMES[statusOf(block).name] ?? "idle"]++;
  return Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([word, count]) => `${count} ${word}`)
    .join(", ");
}

/** Sorts subagents into groups, each by depth and then by age. */
export function groupSubagents(subagents: Block[]): Groups {
  const sorted = subagents.toSorted((a, b) => a.depth - b.depth || Date.parse(a.created_at) - Date.parse(b.created_at));
  const groups: Groups = { running: [], waiting: [], cut: [], finished: [] };
  for (const block of sorted) groups[groupOf(block)].push(block);
  return groups;
}

function groupOf(block: Block): keyof Groups {
  if (isInTurn(block)) return "running";
  if (isBusy(block) || block.limited === "waiting") return "waiting";
  return isLimited(block) || statusOf(block).name === "interrupted" ? "cut" : "finished";
}
