import type { Batch } from "../../api/types";
import { type BlockStatus, statusNamed } from "../../blocks/status";

export const ITEM_STATES = ["ok", "error", "timeout", "interrupted", "cancelled", "running", "queued"] as const;

export function finishedCount({ total, counts }: Batch): number {
  return total - counts.queued - counts.running;
}

/** How many milliseconds pass before something that reads a whole batch is read again. */
export function scanInterval({ total }: Batch): number {
  return Math.max(1000, total / 10);
}

export function batchName(batch: Batch): string {
  return batch.name || `Batch ${batch.id.slice(0, 8)}`;
}

/** What its counts are of. */
export function unitOf({ arms = [], repeats = 1 }: Batch): string {
  return arms.length > 1 || repeats > 1 ? "trial" : "item";
}

/** The counts say only how the agents ended, so a graded batch is never green, nor are its errors called failures. */
export function batchStatus({ state, reason, counts, total, denied, graded }: Batch): BlockStatus {
  if (state === "running") return statusNamed(reason?.code ?? state);
  if (state === "paused")
    return { name: "queued", label: reason?.code === "cancelling" ? "Cancelling" : "Paused", tone: "amber" };

  const errors = counts.error + counts.timeout + counts.interrupted;
  if (errors > 0) return { ...statusNamed("error"), label: `${errors} ${graded ? "with errors" : "failed"}` };
  if (counts.ok < total) return statusNamed("cancelled");
  if (denied) return { name: "ok", label: `${denied} with denials`, tone: "amber" };
  return graded ? { ...statusNamed("ok"), tone: "grey" } : statusNamed("ok");
}
