import { Check, Plus } from "lucide-preact";
import { useId } from "preact/hooks";
import type { Agent, Model, PermissionMode } from "../api/types";
import { Button } from "../ui/Button";
import { Choice, NumberField, SelectField, TextField } from "../ui/fields";

interface Bound<T> {
  value: T;
  onChange(value: T): void;
}

export function AgentField({
  agents,
  anywhere,
  ...field
}: Bound<string> & { agents?: Agent[]; anywhere?: boolean; hint?: string }) {
  // Until the server has looked for agents, the choice stays as it is.
  const options = agents?.map(({ name, available }) => ({
    value: name,
    label: available || anywhere ? name : `${name} (not installed)`,
    disabled: !available && !anywhere,
  })) ?? [{ value: field.value, label: field.value || "Default" }];
  return <SelectField label="Agent" options={options} {...field} />;
}

/** Suggests the models that the CLI lists, and takes any other name too. */
export function ModelField({ models = [], ...field }: Bound<string> & { models?: Model[] }) {
  const list = useId();
  return (
    <>
      <TextField label="Model" placeholder="Default" list={models.length > 0 ? list : undefined} {...field} />
      <datalist id={list}>
        {models.map(({ name, description }) => (
          <option key={name} value={name} label={description} />
        ))}
      </datalist>
    </>
  );
}

/** A choice of levels or, where the CLI has listed none, free text. */
export function EffortField({ efforts, ...field }: Bound<string> & { efforts: string[] }) {
  if (efforts.length === 0) return <TextField label="Effort" placeholder="Default" {...field} />;
  const levels = [...new Set(["", ...efforts, field.value])];
  return (
    <SelectField label="Effort" options={levels.map((value) => ({ value, label: value || "Default" }))} {...field} />
  );
}

export function AllowedToolsField(field: Bound<string>) {
  return (
    <TextField
      label="Allowed tools"
      rows={2}
      placeholder="Bash(make test)"
      hint="One to a line. These need no approval."
      {...field}
    />
  );
}

export function McpServersField(field: Bound<string>) {
  return (
    <TextField
      label="MCP servers"
      rows={3}
      placeholder={'{"docs": {"command": "docs-server", "args": []}}'}
      hint="JSON, as in .mcp.json. It may hold secrets, so the browser does not keep it."
      {...field}
    />
  );
}

export function CostCapField({
  value,
  onChange,
}: {
  value?: number | null;
  onChange(value: number | undefined): void;
}) {
  return (
    <NumberField label="Cost cap (USD)" placeholder="None" step="any" value={value ?? undefined} onChange={onChange} />
  );
}

export function SubagentsField(field: Bound<boolean>) {
  return <Choice label="Subagents" hint="May hand tasks to other agents." {...field} />;
}

/** Further agents to get the same prompt. One that lacks the chosen mode is never given a looser one. */
export function OtherAgentsField({
  agents,
  mode,
  value,
  onChange,
}: Bound<string[]> & { agents: Agent[]; mode: PermissionMode }) {
  if (agents.length === 0) return null;
  return (
    <fieldset class="other-agents row wrap" aria-label="Compare with">
      <span class="field-label">Compare with</span>
      {agents.map(({ name, capabilities }) => {
        const chosen = value.includes(name);
        const able = capabilities.permission_modes.includes(mode);
        return (
          <Button
            key={name}
            compact
            icon={chosen ? Check : Plus}
            aria-pressed={chosen}
            disabled={!able}
            title={able ? `Give ${name} the same prompt` : `${name} cannot work with these permissions`}
            onClick={() => onChange(chosen ? value.filter((other) => other !== name) : [...value, name])}
          >
            {name}
          </Button>
        );
      })}
    </fieldset>
  );
}
