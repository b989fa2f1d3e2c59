import { useId, useMemo } from "preact/hooks";
import { api } from "../../api/client";
import { LaunchFields, useLaunch } from "../../blocks/Launch";
import { randomId } from "../../lib/browser";
import { firstLine, plural } from "../../lib/format";
import { useDebounced, useFields, useResource } from "../../lib/hooks";
import { navigate } from "../../state/navigation";
import { FormDialog } from "../../ui/Dialog";
import { Problem } from "../../ui/feedback";
import { Field, NumberField, TextField } from "../../ui/fields";

export function NewBatchDialog() {
  const fileId = useId();
  const launch = useLaunch();
  const [fields, change] = useFields({
    file: undefined as File | undefined,
    template: "",
    timeout: "",
    concurrency: undefined as number | undefined,
  });
  const { file } = fields;
  const template = useDebounced(fields.template, 300);
  const preview = useResource(() => file && api.parseBatch(file, template), [file, template]);
  // Submitting the same form again must not start a second batch.
  const id = useMemo(randomId, [fields, launch.fields]);

  async function create() {
    if (!file) return;
    const { items } = await api.parseBatch(file, fields.template);
    const batch = await api.createBatch({
      id,
      name: file.name,
      items,
      concurrency: fields.concurrency,
      max_cost_usd: launch.cap,
      defaults: { ...launch.settings, timeout: fields.timeout || undefined },
    });
    navigate({ page: "batch", id: batch.id });
  }

  const items = preview.error ? undefined : preview.data?.items;
  return (
    <FormDialog title="New batch" submitLabel="Start" onSubmit={create}>
      <Field id={fileId} label="File" hint="CSV, TSV, JSON or JSONL, or text with one prompt a line.">
        <input
          id={fileId}
          class="file-input"
          type="file"
          autofocus
          required
          onChange={(event) => change({ file: event.currentTarget.files?.[0] })}
        />
      </Field>
      <TextField
        label="Prompt"
        rows={2}
        placeholder="Summarize {{title}}"
        hint="Each {{column}} is filled in from the row. Leave it empty if the file has the prompts."
        value={fields.template}
        onChange={(typed) => change({ template: typed })}
      />
      {preview.error && <Problem>{preview.error}</Problem>}
      {items && (
        <p class="batch-preview truncate">
          <strong>{plural(items.length, "item")}</strong> <span class="muted">{firstLine(items[0]?.prompt ?? "")}</span>
        </p>
      )}
      <LaunchFields launch={launch}>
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
    </FormDialog>
  );
}
