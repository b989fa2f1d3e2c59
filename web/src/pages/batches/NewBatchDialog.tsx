import { signal } from "@preact/signals";
import { useId, useMemo } from "preact/hooks";
import { api } from "../../api/client";
import { LaunchFields, ToolFields, useLaunch, useLaunchDefaults } from "../../blocks/Launch";
import { PlanFields } from "../../grading/PlanFields";
import { NO_PLAN, requestOf, trialsPerItem } from "../../grading/plan";
import { randomId } from "../../lib/browser";
import { firstLine, plural } from "../../lib/format";
import { useDebounced, useResource } from "../../lib/hooks";
import { useForm } from "../../state/drafts";
import { navigate } from "../../state/navigation";
import { FormDialog } from "../../ui/Dialog";
import { Problem } from "../../ui/feedback";
import { Field, NumberField, TextField } from "../../ui/fields";

const FORMATS = "CSV, TSV, JSON or JSONL, or a .txt file with one prompt a line.";
const TOO_LARGE = "The file is too large for its cells to reach the checks and the set-up. Split it.";

// A file cannot be stored, so it outlasts the dialog but not a reload.
const chosenFile = signal<File>();

async function readItems(file: File, template: string) {
  if (file.size === 0) throw new Error(`${file.name} is empty.`);
  // A browser will not read a file that was saved again, and an upload of it fails as if the server were away.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} has changed or gone since you chose it. Choose it again.`);
    });
  return api.parseBatch(file, template);
}

/** A browser says "cancel" when the same file is chosen again, though it may have new contents. */
function takeAsInput({ target }: Event): void {
  target?.dispatchEvent(new Event("input", { bubbles: true }));
}

export function NewBatchDialog() {
  const fileId = useId();
  const defaults = useLaunchDefaults();
  const form = useForm("new-batch", {
    ...defaults,
    ...NO_PLAN,
    fileName: "",
    prompt: "",
    timeout: "",
    concurrency: undefined as number | undefined,
  });
  const { fields, change } = form;
  const launch = useLaunch(form);
  const file = chosenFile.value?.name === fields.fileName ? chosenFile.value : undefined;
  const template = useDebounced(fields.prompt, 300);
  const preview = useResource(() => file && readItems(file, template), [file, template]);
  // Submitting the same form again must not start a second batch.
  const id = useMemo(randomId, [JSON.stringify(fields), launch.servers, file]);

  async function create() {
    if (!file) return;
    const { items, data_dropped } = await readItems(file, fields.prompt);
    if (data_dropped && (fields.checks.length > 0 || fields.setup)) throw new Error(TOO_LARGE);
    const batch = await api.createBatch({
      id,
      name: file.name,
      items,
      concurrency: fields.concurrency,
      max_cost_usd: launch.cap,
      ...requestOf(fields, { ...launch.body(), timeout: fields.timeout || undefined }),
    });
    navigate({ page: "batch", id: batch.id });
  }

  function choose(chosen: File | undefined) {
    chosenFile.value = chosen;
    change({ fileName: chosen?.name ?? "" });
  }

  function showFile(input: HTMLInputElement | null) {
    if (!input || !file || input.files?.length) return;
    const list = new DataTransfer();
    list.items.add(file);
    input.files = list.files;
  }

  const items = preview.error ? undefined : preview.data?.items;
  return (
    <FormDialog title="New batch" submitLabel="Start" onSubmit={create} form={form}>
      <Field
        id={fileId}
        label="File"
        hint={fields.fileName && !file ? `The browser could not keep ${fields.fileName}. Choose it again.` : FORMATS}
      >
        <input
          ref={showFile}
          id={fileId}
          class="file-input"
          type="file"
          autofocus
          required
          onInput={(event) => choose(event.currentTarget.files?.[0])}
          onCancel={takeAsInput}
        />
      </Field>
      <TextField
        label="Prompt"
        rows={2}
        placeholder="Summarize {{title}}"
        hint="Each {{column}} is filled in from the row. Leave it empty if the file has the prompts."
        value={fields.prompt}
        onChange={(prompt) => change({ prompt })}
      />
      {preview.error && <Problem>{preview.error}</Problem>}
      {items && (
        <p class="batch-preview truncate">
          <strong>
            {plural(items.length, "item")}
            {trialsPerItem(fields) > 1 && `, ${plural(items.length * trialsPerItem(fields), "trial")}`}
          </strong>{" "}
          <span class="muted">{firstLine(items[0]?.prompt ?? "")}</span>
        </p>
      )}
      <LaunchFields launch={launch} unattended>
        <NumberField
          label="At a time"
          placeholder="16"
          value={fields.concurrency}
          onChange={(concurrency) => change({ concurrency })}
        />
        <TextField
          label="Timeout for each"
          placeholder="10m"
          value={fields.timeout}
          onChange={(timeout) => change({ timeout })}
        />
      </LaunchFields>
      <PlanFields launch={launch} value={fields} onChange={change} />
      <ToolFields launch={launch} />
    </FormDialog>
  );
}
