import { api } from "../../api/client";
import type { Batch, BatchPatch } from "../../api/types";
import { CostCapField } from "../../blocks/AgentFields";
import { plural } from "../../lib/format";
import { useFields } from "../../lib/hooks";
import { navigate } from "../../state/navigation";
import { FormDialog } from "../../ui/Dialog";
import { NumberField } from "../../ui/fields";
import { batchName, unitOf } from "./batch";

export interface BatchProps {
  batch: Batch;
  onChange(): void;
}

export function LimitsDialog({ batch, onChange, startAt = "At a time" }: BatchProps & { startAt?: string }) {
  const [patch, change] = useFields<BatchPatch>({});
  return (
    <FormDialog
      title="Limits"
      startAt={startAt}
      submitLabel="Save"
      onSubmit={() => api.updateBatch(batch.id, patch).then(onChange)}
    >
      <div class="fields">
        <NumberField
          label="At a time"
          placeholder={String(batch.concurrency)}
          value={batch.concurrency}
          onChange={(concurrency) => change({ concurrency })}
        />
        <CostCapField value={batch.max_cost_usd} onChange={(cap) => change({ max_cost_usd: cap ?? null })} />
      </div>
    </FormDialog>
  );
}

export function CancelDialog({ batch, onChange }: BatchProps) {
  const { running, queued } = batch.counts;
  return (
    <FormDialog
      title={`Cancel the rest of ${batchName(batch)}?`}
      submitLabel="Cancel the rest"
      danger
      onSubmit={() => api.controlBatch(batch.id, "cancel").then(onChange)}
    >
      <p>
        This ends {plural(running, `running ${unitOf(batch)}`)} and cancels {queued} queued. Retry runs them again.
      </p>
    </FormDialog>
  );
}

export function DeleteDialog({ batch }: { batch: Batch }) {
  async function remove() {
    await api.deleteBatch(batch.id);
    navigate({ page: "batches" }, { replace: true });
  }
  return (
    <FormDialog title={`Delete ${batchName(batch)}?`} submitLabel="Delete" danger onSubmit={remove}>
      <p>
        This ends its runs, and deletes the results and transcripts of {plural(batch.total, unitOf(batch))}. It cannot
        be undone.
      </p>
    </FormDialog>
  );
}
