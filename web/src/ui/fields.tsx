import { ChevronDown } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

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
    <div class="field">
      <label class="field-label" for={id}>
        {label}
      </label>
      {children}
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
}

export function TextField({ label, hint, onChange, rows, ...rest }: TextFieldProps) {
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
export function Choice({ label, hint, value, onChange, group }: FieldProps<boolean> & { group?: string }) {
  const kind = group ? ({ type: "radio", name: group } as const) : ({ type: "checkbox" } as const);
  return (
    <label class="choice">
      <input {...kind} checked={value} onChange={(event) => onChange(event.currentTarget.checked)} />
      <span>
        {label}
        {hint && <small>{hint}</small>}
      </span>
    </label>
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
