import { api } from "../api/client";
import type { Agent, PermissionMode } from "../api/types";
import { useResource } from "../lib/hooks";
import { agents as localAgents } from "../state/server";
import { Choice, NumberField, SelectField, TextField } from "../ui/fields";
import { PERMISSION_MODES } from "./actions";

interface Bound<T> {
  value: T;
  onChange(value: T): void;
}

/** The agents on a worker, and the one that is chosen if it is there, or else the default. */
export function useAgents(worker: string, chosen: string): { agents?: Agent[]; agent?: Agent } {
  const remote = useResource(() => (worker && worker !== "any" ? api.agents(worker) : undefined), [worker]);
  const agents = remote.data?.agents ?? localAgents.value;
  const agent = agents?.find(({ name, available }) => name === chosen && (available || worker === "any"));
  return { agents, agent: agent ?? agents?.find((candidate) => candidate.default) };
}

/** The chosen mode if the agent can enforce it, and otherwise the first that it can. */
export function offeredMode(agent: Agent | undefined, chosen: PermissionMode): PermissionMode {
  const modes = agent?.capabilities.permission_modes ?? [];
  return modes.includes(chosen) ? chosen : (modes[0] ?? chosen);
}

export function AgentField({
  agents = [],
  anywhere,
  ...field
}: Bound<string> & { agents?: Agent[]; anywhere?: boolean; hint?: string }) {
  const options = agents.map(({ name, available }) => ({
    value: name,
    label: available || anywhere ? name : `${name} (not installed)`,
    disabled: !available && !anywhere,
  }));
  return <SelectField label="Agent" options={options} {...field} />;
}

export function PermissionField({ agent, ...field }: Bound<PermissionMode> & { agent?: Agent }) {
  const options = (agent?.capabilities.permission_modes ?? []).map((value) => ({
    value,
    label: PERMISSION_MODES[value].label,
  }));
  return <SelectField label="Permissions" options={options} {...field} />;
}

export function ModelField(field: Bound<string>) {
  return <TextField label="Model" placeholder="Default" {...field} />;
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

/** Shown only where there are workers to choose from. */
export function WorkerField(field: Bound<string>) {
  const workers = useResource(api.workers, []).data?.workers ?? [];
  if (workers.length === 0) return null;
  const named = workers.map(({ name, online, draining, used, slots }) => {
    const load = draining ? "draining" : `${used} of ${slots} busy`;
    return { value: name, label: `${name} (${online ? load : "offline"})`, disabled: !online || draining };
  });
  return (
    <SelectField
      label="Worker"
      options={[{ value: "", label: "This machine" }, { value: "any", label: "Any with a free slot" }, ...named]}
      {...field}
    />
  );
}
