import { ChevronDown } from "lucide-preact";
import { type ComponentChildren, createContext } from "preact";
import { useContext, useId, useState } from "preact/hooks";
import type { Complaint } from "../lib/wording";

interface FieldProps<T> {
  label: string;
  hint?: ComponentChildren;
  value: T;
  onChange(value: T): void;
}

export interface Option<T> {
  value: T;
  label: string;
  disabled?: boolean;
}

/** What the server found wrong with a form. The field with its label shows it. */
export const Complaints = createContext<Complaint | undefined>(undefined);

function FieldProblem({ label }: { label: string }) {
  const complaint = useContext(Complaints);
  if (complaint?.label !== label) return null;
  return (
    <span ref={reveal} class="field-problem small plain-text" role="alert">
      {complaint.text}
    </span>
  );
}

export function Field({
  id,
  label,
  hint,
  children,
}: {
  id: string;
  label: string;
  hint?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <div class="field" data-label={label}>
      <label class="field-label" for={id}>
        {label}
      </label>
      {children}
      <FieldProblem label={label} />
      {hint && <span class="small muted">{hint}</span>}
    </div>
  );
}

interface TextFieldProps extends FieldProps<string> {
  placeholder?: string;
  required?: boolean;
  autofocus?: boolean;
  /** Makes it a text area. */
  rows?: number;
  /** The id of a datalist of suggestions. */
  list?: string;
}

export function TextField({ label, hint, onChange, rows, list, ...rest }: TextFieldProps) {
  const id = useId();
  return (
    <Field id={id} label={label} hint={hint}>
      {rows ? (
        <textarea
          id={id}
          class="input"
          rows={rows}
          onInput={(event) => onChange(event.currentTarget.value)}
          {...rest}
        />
      ) : (
        <input
          id={id}
          class="input"
          autocomplete="off"
          list={list}
          onInput={(event) => onChange(event.currentTarget.value)}
          {...rest}
        />
      )}
    </Field>
  );
}

/** A number that is not negative, or nothing. */
export function NumberField({
  label,
  hint,
  value,
  onChange,
  ...rest
}: FieldProps<number | undefined> & { placeholder?: string; step?: "any" }) {
  const id = useId();
  return (
    <Field id={id} label={label} hint={hint}>
      <input
        id={id}
        class="input"
        type="number"
        min={0}
        defaultValue={value?.toString()}
        onInput={({ currentTarget }) => onChange(currentTarget.value ? currentTarget.valueAsNumber : undefined)}
        {...rest}
      />
    </Field>
  );
}

export function SelectField<T extends string>({
  label,
  hint,
  value,
  options,
  onChange,
}: FieldProps<T> & { options: Option<T>[] }) {
  const id = useId();
  return (
    <Field id={id} label={label} hint={hint}>
      <div class="select">
        <select id={id} class="input" value={value} onChange={(event) => onChange(event.currentTarget.value as T)}>
          {options.map((option) => (
            <option key={option.value} value={option.value} disabled={option.disabled}>
              {option.label}
            </option>
          ))}
        </select>
        <ChevronDown />
      </div>
    </Field>
  );
}

/** A check box or, in a named `group`, a radio button. */
export function Choice({
  label,
  hint,
  value,
  onChange,
  group,
  disabled,
}: FieldProps<boolean> & { group?: string; disabled?: boolean }) {
  const kind = group ? ({ type: "radio", name: group } as const) : ({ type: "checkbox" } as const);
  return (
    <label class="choice" data-label={label}>
      <input
        {...kind}
        checked={value}
        disabled={disabled}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      <span>
        {label}
        {hint && <small>{hint}</small>}
        <FieldProblem label={label} />
      </span>
    </label>
  );
}

/** Fields that few people need, folded away unless they began with something in them. */
export function MoreFields({
  label,
  filled,
  children,
}: {
  label: string;
  filled: boolean;
  children: ComponentChildren;
}) {
  const [open, setOpen] = useState(filled);
  return (
    <details class="more-fields" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{label}</summary>
      {children}
    </details>
  );
}

export function Segmented<T>({ label, value, options, onChange }: FieldProps<T> & { options: Option<T>[] }) {
  return (
    <fieldset class="segmented" aria-label={label}>
      {options.map((option) => (
        <button
          key={option.label}
          type="button"
          aria-pressed={option.value === value}
          onClick={() => onChange(option.value)}
        >
          {option.label}
        </button>
      ))}
    </fieldset>
  );
}

export function SearchBox({ label, value, onChange, autofocus }: FieldProps<string> & { autofocus?: boolean }) {
  return (
    <input
      ref={autofocus ? focusOnMount : undefined}
      class="input"
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}

export function focusOnMount(element: HTMLElement | null): void {
  queueMicrotask(() => element?.focus());
}

function reveal(element: HTMLElement | null): void {
  queueMicrotask(() => element?.scrollIntoView({ block: "nearest" }));
}
