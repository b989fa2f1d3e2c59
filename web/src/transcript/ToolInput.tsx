import type { BlockEvent } from "../api/types";
import { asText } from "../lib/format";
import { EditView } from "../text/DiffView";
import { LongText } from "../text/LongText";
import { commandOf, fieldsOf } from "./tools";

/** What a call, or a request to make one, would do. */
export function ToolInput({ event, cwd }: { event: BlockEvent; cwd: string }) {
  const { input, edits, blob, subject } = event;
  if (edits?.length)
    return (
      <>
        {edits.map((edit, index) => (
          <EditView key={index} edit={edit} cwd={cwd} />
        ))}
      </>
    );

  const command = commandOf(event);
  if (command === undefined) {
    if (!input) return subject ? <LongText as="code" text={subject} /> : null;
    return <LongText as="code" language="json" text={asText(input)} blob={blob} />;
  }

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
