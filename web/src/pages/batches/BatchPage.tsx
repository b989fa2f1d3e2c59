import { CircleSlash, Download, Ellipsis, Hourglass, Pause, Play, RotateCw, Settings2, Trash2 } from "lucide-preact";
import { api } from "../../api/client";
import type { Batch, BatchPatch } from "../../api/types";
import { CostCapField } from "../../blocks/AgentFields";
import { StatusMark } from "../../blocks/StatusMark";
import { saveFile } from "../../lib/browser";
import { describeUsage, formatSpend, formatTime, plural } from "../../lib/format";
import { useFields, usePolling, useResource } from "../../lib/hooks";
import { plainly } from "../../lib/wording";
import { navigate } from "../../state/navigation";
import { openDialog } from "../../state/overlay";
import { attempt } from "../../state/toasts";
import { Button } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import { Callout, Loaded } from "../../ui/feedback";
import { NumberField } from "../../ui/fields";
import { lazy } from "../../ui/lazy";
import { Menu } from "../../ui/Menu";
import { Page } from "../../ui/Page";
import { batchName, batchStatus, finishedCount, Progress } from "./Progress";
import { Results } from "./Results";

const GradedBatch = lazy(async () => (await import("../../grading/GradedBatch")).GradedBatch);

/** The pauses that Resume cannot end. */
const BEYOND_RESUME = ["cancelling", "budget"];

interface Props {
  batch: Batch;
  onChange(): void;
}

export function BatchPage({ id }: { id: string }) {
  const resource = useResource(() => api.batch(id), [id]);
  const { data, reload } = resource;
  usePolling(resource, data?.state === "done" ? 5000 : 1000);
  return (
    <Page title={data ? batchName(data) : "Batch"} actions={data && <Actions batch={data} onChange={reload} />}>
      <Loaded resource={resource}>
        {(batch) => (
          <>
            <div class="stack">
              <div class="row wrap">
                <StatusMark status={batchStatus(batch)} />
                <span class="grow numeric">
                  {finishedCount(batch)} of {batch.total} finished
                </span>
                <span class="muted">{batch.concurrency} at a time</span>
                <strong title={describeUsage(batch.usage)}>{formatSpend(batch.usage)}</strong>
              </div>
              {!(batch.graded && batch.state === "done") && <Progress batch={batch} />}
              <HoldUp batch={batch} onChange={reload} />
            </div>
            {batch.graded ? <GradedBatch batch={batch} onChange={reload} /> : <Results batch={batch} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

/** Why a batch is not getting on, and when it will or what would cure it. */
function HoldUp({ batch, onChange }: Props) {
  if (!batch.reason) return null;
  const { code, message, until } = batch.reason;
  const raiseCap = code === "budget" && (
    <Button
      compact
      variant="primary"
      onClick={() => openDialog(<Limits batch={batch} onChange={onChange} startAt="Cost cap (USD)" />)}
    >
      Raise the cap
    </Button>
  );
  return (
    <Callout
      tone="amber"
      role="status"
      icon={Hourglass}
      title={until ? `Goes on by itself at ${formatTime(until)}` : undefined}
      actions={raiseCap}
    >
      {plainly(message)}
    </Callout>
  );
}

function Actions({ batch, onChange }: Props) {
  const { id, state } = batch;
  const control = (action: Parameters<typeof api.controlBatch>[1]) =>
    attempt(`${action} the batch`, api.controlBatch(id, action)).then(onChange);
  const retryable = finishedCount(batch) - batch.counts.ok;

  async function download(extension: string, loading: Promise<Blob>) {
    const content = await attempt("download the results", loading);
    if (content) saveFile(`${batchName(batch).replace(/\.\w+$/, "")}-results.${extension}`, content);
  }

  const confirmCancellation = () =>
    openDialog(
      <FormDialog
        title={`Cancel the rest of ${batchName(batch)}?`}
        submitLabel="Cancel the rest"
        danger
        onSubmit={() => api.controlBatch(id, "cancel").then(onChange)}
      >
        <p>
          This ends {plural(batch.counts.running, "running item")} and cancels {batch.counts.queued} queued. Retry runs
          them again.
        </p>
      </FormDialog>,
    );

  const downloads = () => [
    { label: "CSV", run: () => download("csv", api.batchResults(id, "csv")) },
    { label: "JSONL", run: () => download("jsonl", api.batchResults(id)) },
    ...(batch.graded ? [{ label: "JUnit", run: () => download("xml", api.batchJunit(id)) }] : []),
  ];
  const others = () => [
    { label: "Limits…", icon: Settings2, run: () => openDialog(<Limits batch={batch} onChange={onChange} />) },
    ...(state === "done" ? [] : [{ label: "Cancel the rest…", icon: CircleSlash, run: confirmCancellation }]),
    { label: "Delete…", icon: Trash2, danger: true, run: () => openDialog(<Deletion batch={batch} />) },
  ];
  return (
    <>
      {state === "running" && (
        <Button icon={Pause} onClick={() => control("pause")}>
          Pause
        </Button>
      )}
      {state === "paused" && !BEYOND_RESUME.includes(batch.reason?.code ?? "") && (
        <Button icon={Play} variant={batch.reason?.until ? "outlined" : "primary"} onClick={() => control("resume")}>
          {batch.reason?.until ? "Try now" : "Resume"}
        </Button>
      )}
      {state === "done" && retryable > 0 && (
        <Button icon={RotateCw} onClick={() => control("retry")}>
          Retry {retryable}
        </Button>
      )}
      <Menu icon={Download} label="Download results" items={downloads} />
      <Menu icon={Ellipsis} label="Actions" items={others} />
    </>
  );
}

function Deletion({ batch }: { batch: Batch }) {
  const remove = () => api.deleteBatch(batch.id).then(() => navigate({ page: "batches" }));

  return (
    <FormDialog title={`Delete ${batchName(batch)}?`} submitLabel="Delete" danger onSubmit={remove}>
      <p>
        This ends its runs, and deletes the results and transcripts of {plural(batch.total, "item")}. It cannot be
        undone.
      </p>
    </FormDialog>
  );
}

function Limits({ batch, onChange, startAt = "At a time" }: Props & { startAt?: string }) {
  const [patch, change] = useFields<BatchPatch>({});
  return (
    <FormDialog
      title="Limits"
      startAt={startAt}
      submitLabel="Save"
      onSubmit={() => api.updateBatch(batch.id, patch).then(onChange)}
    >
      <div class="fields">
        <NumberField label="At a time" value={batch.concurrency} onChange={(concurrency) => change({ concurrency })} />
        <CostCapField value={batch.max_cost_usd} onChange={(cap) => change({ max_cost_usd: cap ?? null })} />
      </div>
    </FormDialog>
  );
}
