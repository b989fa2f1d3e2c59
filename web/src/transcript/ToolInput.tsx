import { Circle, CircleCheck, CircleDot } from "lucide-preact";
import type { BlockEvent } from "../api/types";
import { asText } from "../lib/format";
import { EditView } from "../text/DiffView";
import { LongText } from "../text/LongText";
import { commandOf, fieldsOf, todosOf } from "./tools";

/** What a call, or a request to make one, would do. */
export function ToolInput({ event: { input, edits, blob }, cwd }: { event: BlockEvent; cwd: string }) {
  if (edits?.length)
    return (
      <>
        {edits.map((edit, index) => (
          <EditView key={index} edit={edit} cwd={cwd} />
        ))}
      </>
    );

  const todos = todosOf(input);
  if (todos) {
    return (
      <ul>
        {todos.map(({ text, status }, index) => {
          const Icon = { completed: CircleCheck, in_progress: CircleDot }[String(status)] ?? Circle;
          return (
            <li key={index} class={status === "completed" ? "row muted" : "row"}>
              <Icon /> {text}
            </li>
          );
        })}
      </ul>
    );
  }

  const command = commandOf(input);
  if (command === undefined)
    return input ? <LongText as="code" language="json" text={asText(input)} blob={blob} /> : null;

  // A person who approves a command must also see the options that go with it.
  const { command: _, description, ...options } = fieldsOf(input);
  const notes = Object.entries(options).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const note = [typeof description === "string" && description, ...notes].filter(Boolean).join(" · ");
  return (
    <>
      <LongText as="code" language="bash" text={command} blob={blob} />
      {note && <p class="small muted plain-text">{note}</p>}
    </>
  );
}
