import { useId, useState } from "preact/hooks";
import type { Block } from "../api/types";
import { formatTime } from "../lib/format";
import { resetOf } from "../limits/windows";
import { now } from "../state/clock";
import { openDialog } from "../state/overlay";
import { FormDialog } from "../ui/Dialog";
import { Field, Segmented } from "../ui/fields";

const MINUTE_MS = 60_000;
const YEAR_MS = 365 * 24 * 60 * MINUTE_MS;

interface Props {
  block: Block;
  onChoose(time: string): void;
}

export const openSendLater = (props: Props) => openDialog(<SendLaterDialog {...props} />);

/** A time as a datetime-local input has it, rounded up to the minute. */
function inputValue(ms: number): string {
  const date = new Date(Math.ceil(ms / MINUTE_MS) * MINUTE_MS);
  return new Date(date.getTime() - date.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 16);
}

function suggestions(block: Block): { label: string; value: string }[] {
  const reset = resetOf(block, now());
  const morning = new Date(now());
  morning.setHours(morning.getHours() < 8 ? 8 : 24 + 8, 0, 0, 0);
  return [
    ...(reset ? [{ label: "At the reset", value: inputValue(Date.parse(reset)) }] : []),
    { label: "In an hour", value: inputValue(now() + 60 * MINUTE_MS) },
    { label: "In the morning", value: inputValue(morning.getTime()) },
  ];
}

function SendLaterDialog({ block, onChoose }: Props) {
  const id = useId();
  const [options] = useState(() => suggestions(block));
  const [value, setValue] = useState(options[0]?.value ?? "");
  const time = new Date(value).toJSON();
  return (
    <FormDialog title="Send later" submitLabel="Schedule" onSubmit={async () => onChoose(time)}>
      <Segmented label="Suggestions" value={value} options={options} onChange={setValue} />
      <Field id={id} label="Time" hint={time && `Goes at ${formatTime(time)}, even if this page is closed.`}>
        <input
          id={id}
          class="input"
          type="datetime-local"
          required
          autofocus
          min={inputValue(now())}
          max={inputValue(now() + YEAR_MS)}
          value={value}
          onInput={(event) => setValue(event.currentTarget.value)}
        />
      </Field>
    </FormDialog>
  );
}
