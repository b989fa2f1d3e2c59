import {
  CircleSlash,
  Download,
  Ellipsis,
  Hourglass,
  Layers,
  Pause,
  Play,
  RotateCw,
  Settings2,
  Trash2,
} from "lucide-preact";
import { api } from "../../api/client";
import { hasStatus } from "../../api/http";
import { StatusMark } from "../../blocks/StatusMark";
import { saveFile } from "../../lib/browser";
import { describeUsage, formatSpend, formatTime } from "../../lib/format";
import { usePolling, useResource } from "../../lib/hooks";
import { plainly } from "../../lib/wording";
import { openDialog } from "../../state/overlay";
import { attempt } from "../../state/toasts";
import { Button } from "../../ui/Button";
import { Callout, Empty, Loaded } from "../../ui/feedback";
import { lazy } from "../../ui/lazy";
import { Menu } from "../../ui/Menu";
import { Page } from "../../ui/Page";
import { batchName, batchStatus, finishedCount } from "./batch";
import { type BatchProps, CancelDialog, DeleteDialog, LimitsDialog } from "./dialogs";
import { Progress } from "./Progress";
import { Results } from "./Results";

const GradedBatch = lazy(async () => (await import("../../grading/GradedBatch")).GradedBatch);

/** The pauses that Resume cannot end. */
const BEYOND_RESUME = ["cancelling", "budget"];

const nullIfGone = (error: unknown) => (hasStatus(error, 404) ? null : Promise.reject(error));

export function BatchPage({ id }: { id: string }) {
  const resource = useResource(() => api.batch(id).catch(nullIfGone), [id]);
  const { data, reload } = resource;
  usePolling(resource, data?.state === "done" ? 5000 : 1000, data !== null);
  return (
    <Page title={data ? batchName(data) : "Batch"} actions={data && <Actions batch={data} onChange={reload} />}>
      <Loaded resource={resource}>
        {(batch) =>
          batch ? (
            <Contents batch={batch} onChange={reload} />
          ) : (
            <Empty icon={Layers} title="This batch does not exist">
              It may have been deleted.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Contents({ batch, onChange }: BatchProps) {
  return (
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
        <HoldUp batch={batch} onChange={onChange} />
      </div>
      {batch.graded ? <GradedBatch batch={batch} onChange={onChange} /> : <Results batch={batch} />}
    </>
  );
}

/** Why a batch is not getting on, and when it will or what would cure it. */
function HoldUp({ batch, onChange }: BatchProps) {
  if (!batch.reason) return null;
  const { code, message, until } = batch.reason;
  const raiseCap = code === "budget" && (
    <Button
      compact
      variant="primary"
      onClick={() => openDialog(<LimitsDialog batch={batch} onChange={onChange} startAt="Cost cap (USD)" />)}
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

function Actions({ batch, onChange }: BatchProps) {
  const { id, state } = batch;
  const control = (action: Parameters<typeof api.controlBatch>[1]) =>
    attempt(`${action} the batch`, api.controlBatch(id, action)).then(onChange);
  // A verdict is final, so a graded batch is retried from its report, which knows the trials that have none.
  const retryable = batch.graded ? 0 : finishedCount(batch) - batch.counts.ok;

  async function download(extension: string, loading: Promise<Blob>) {
    const content = await attempt("download the results", loading);
    if (content) saveFile(`${batchName(batch).replace(/\.\w+$/, "")}-results.${extension}`, content);
  }

  const downloads = () => [
    { label: "CSV", run: () => download("csv", api.batchResults(id, "csv")) },
    { label: "JSONL", run: () => download("jsonl", api.batchResults(id)) },
    ...(batch.graded ? [{ label: "JUnit", run: () => download("xml", api.batchJunit(id)) }] : []),
  ];
  const others = () => [
    { label: "Limits…", icon: Settings2, run: () => openDialog(<LimitsDialog batch={batch} onChange={onChange} />) },
    ...(state === "done"
      ? []
      : [
          {
            label: "Cancel the rest…",
            icon: CircleSlash,
            run: () => openDialog(<CancelDialog batch={batch} onChange={onChange} />),
          },
        ]),
    { label: "Delete…", icon: Trash2, danger: true, run: () => openDialog(<DeleteDialog batch={batch} />) },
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
