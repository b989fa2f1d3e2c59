import type { Batch } from "../../api/types";
import { statusNamed } from "../../blocks/status";
import { Meter, type Tone } from "../../ui/feedback";
import { finishedCount, ITEM_STATES } from "./batch";

export function Progress({ batch }: { batch: Batch }) {
  const { counts, denied = 0 } = batch;
  const others = ITEM_STATES.filter((state) => state !== "ok" && state !== "queued");
  const parts: { value: number; tone: Tone }[] = [
    { value: counts.ok - denied, tone: batch.graded ? "grey" : "green" },
    { value: denied, tone: "amber" },
    ...others.map((state) => ({ value: counts[state], tone: statusNamed(state).tone })),
  ];
  return <Meter label={`${finishedCount(batch)} of ${batch.total} finished`} total={batch.total} parts={parts} />;
}
