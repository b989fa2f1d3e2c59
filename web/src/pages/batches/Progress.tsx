import type { Batch } from "../../api/types";
import { type BlockStatus, statusNamed } from "../../blocks/status";
import { Meter, type Tone } from "../../ui/feedback";

export const ITEM_STATES = ["ok", "error", "timeout", "interrupted", "cancelled", "running", "queued"] as const;

export function finishedCount({ total, counts }: Batch): number {
  return total - counts.queued - counts.running;
}

export function batchName(batch: Batch): string {
  return batch.name || `Batch ${batch.id.slice(0, 8)}`;
}

export function batchStatus({ state, reason, counts, total, denied }: Batch): BlockStatus {
  if (state === "paused")
    return { name: "queued", label: reason?.code === "cancelling" ? "Cancelling" : "Paused", tone: "amber" };
  if (state === "running") return statusNamed(reason?.code ?? state);
  if (counts.ok === total)
    return denied ? { name: "ok", label: `${denied} with denials`, tone: "amber" } : statusNamed("ok");
  const failed = counts.error + counts.timeout + counts.interrupted;
  return failed > 0 ? { ...statusNamed("error"), label: `${failed} failed` } : statusNamed("cancelled");
}

export function Progress({ batch }: { batch: Batch }) {
  const { counts, denied = 0 } = batch;
  const others = ITEM_STATES.filter((state) => state !== "ok" && state !== "queued");
  const parts: { value: number; tone: Tone }[] = [
    { value: counts.ok - denied, tone: "green" },
    { value: denied, tone: "amber" },
    ...others.map((state) => ({ value: counts[state], tone: statusNamed(state).tone })),
  ];
  return <Meter label={`${finishedCount(batch)} of ${batch.total} finished`} total={batch.total} parts={parts} />;
}
