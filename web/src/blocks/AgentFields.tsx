import type { Agent } from "../api/types";
import { Choice, NumberField, SelectField, TextField } from "../ui/fields";

interface Bound<T> {
  value: T;
  onChange(value: T): void;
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
