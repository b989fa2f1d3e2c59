import { Choice } from "../ui/fields";

export function ContinueField(field: { value: boolean; onChange(value: boolean): void }) {
  return <Choice label="Continue after a usage limit" hint="Goes on by itself at the reset." {...field} />;
}
