import { useId, useMemo } from "preact/hooks";
import { api } from "../../api/client";
import type { PermissionMode } from "../../api/types";
import {
  AgentField,
  CostCapField,
  ModelField,
  offeredMode,
  PermissionField,
  useAgents,
  WorkerField,
} from "../../blocks/AgentFields";
import { DirectoryField } from "../../blocks/DirectoryField";
import { likelyDirectory } from "../../blocks/NewBlockDialog";
import { randomId } from "../../lib/browser";
import { firstLine, plural } from "../../lib/format";
import { useDebounced, useFields, useResource } from "../../lib/hooks";
import { navigate } from "../../state/navigation";
import { FormDialog } from "../../ui/Dialog";
import { Problem } from "../../ui/feedback";
import { Field, NumberField, TextField } from "../../ui/fields";

export function NewBatchDialog() {
  const fileId = useId();
  const [fields, change] = useFields({
    file: undefined as File | undefined,
    template: "",
    cwd: likelyDirectory(),
    agent: "",
    worker: "",
    model: "",
    mode: "default" as PermissionMode,
    timeout: "",
    concurrency: undefined as number | undefined,
    cap: undefined as number | undefined,
  });
  const { file } = fields;
  const { agents, agent } = useAgents(fields.worker, fields.agent);
  const can = agent?.capabilities;
  const mode = offeredMode(agent, fields.mode);
  const template = useDebounced(fields.template, 300);
  const preview = useResource(() => file && api.parseBatch(file, template), [file, template]);
  // Submitting the same form again must not start a second batch.
  const id = useMemo(randomId, [fields]);

  async function create() {
    if (!file) return;
    const { items } = await api.parseBatch(file, fields.template);
    const batch = await api.createBatch({
      id,
      name: file.name,
      items,
      concurrency: fields.concurrency,
      max_cost_usd: can?.cost ? fields.cap : undefined,
      defaults: {
        agent: agent?.name,
        cwd: fields.cwd,
        permission_mode: mode,
        model: (can?.model && fields.model) || undefined,
        timeout: fields.timeout || undefined,
        worker: fields.worker || undefined,
      },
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
      <WorkerField value={fields.worker} onChange={(worker) => change({ worker })} />
      <DirectoryField worker={fields.worker} value={fields.cwd} onChange={(cwd) => change({ cwd })} />
      <div class="fields">
        <AgentField
          agents={agents}
          anywhere={fields.worker === "any"}
          value={agent?.name ?? ""}
          onChange={(name) => change({ agent: name })}
        />
        <PermissionField agent={agent} value={mode} onChange={(chosen) => change({ mode: chosen })} />
        {can?.model && <ModelField value={fields.model} onChange={(model) => change({ model })} />}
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
        {can?.cost && <CostCapField value={fields.cap} onChange={(cap) => change({ cap })} />}
      </div>
    </FormDialog>
  );
}
