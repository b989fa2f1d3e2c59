import { api } from "../api/client";
import type { Block, Broadcast as Message } from "../api/types";
import { nameOf } from "../blocks/status";
import { plural } from "../lib/format";
import { hasModifier, isComposing } from "../lib/keys";
import { hasTouchScreen } from "../state/display";
import { draftNamed, useForm } from "../state/drafts";
import { attempt, toast } from "../state/toasts";
import { Button } from "../ui/Button";
import { type Option, SelectField, TextField } from "../ui/fields";

type Target = Message["target"] | "selected";

const TARGETS: Option<Target>[] = [
  { value: "all_nested", label: "The whole tree" },
  { value: "all", label: "Direct subagents" },
  { value: "youngest", label: "The youngest" },
  { value: "names", label: "By name…" },
];

const BLANK = { text: "", names: "", target: "all_nested" as Target };
type Typed = Partial<typeof BLANK>;
const draftName = (leadId: string) => `${leadId}/subagents`;

/** Changes the form, whether or not it is in view. */
function changeDraft(leadId: string, change: (typed: Typed) => Typed): void {
  const draft = draftNamed<Typed>(draftName(leadId));
  const typed = draft.value.peek() ?? {};
  draft.set({ ...typed, ...change(typed) });
}

/** Makes the message go to whichever subagent is selected. */
export function addressSelected(leadId: string): void {
  changeDraft(leadId, () => ({ target: "selected" }));
}

/** Each lead's messages that are on their way, in order. They outlast the form. */
const lines = new Map<string, Message[]>();

/** Returns a lead's messages to the field, before whatever has been typed since. */
function takeBack(leadId: string): void {
  const texts = (lines.get(leadId)?.splice(0) ?? []).map(({ text }) => text);
  changeDraft(leadId, ({ text }) => ({ text: [...texts, text].filter(Boolean).join("\n") }));
}

addEventListener("pagehide", () => {
  for (const leadId of lines.keys()) takeBack(leadId);
});

/** Sends a message after those before it. If nobody gets one, it and those behind it are taken back. */
async function deliver(leadId: string, message: Message): Promise<void> {
  const line = lines.get(leadId) ?? [];
  lines.set(leadId, line);
  if (line.push(message) > 1) return;

  for (let next = line[0]; next; next = line[0]) {
    const reply = await attempt("send the message", api.broadcast(leadId, next));
    const reached = reply?.block_ids.length ?? 0;
    if (reply) toast({ title: `Sent to ${plural(reached, "subagent")}`, failed: reached === 0 });
    if (reached > 0) line.shift();
    else takeBack(leadId);
  }
  lines.delete(leadId);
}

function submitOnEnter(event: KeyboardEvent): void {
  const field = event.target;
  if (event.key !== "Enter" || isComposing(event) || !(field instanceof HTMLTextAreaElement)) return;
  if ((event.shiftKey || hasTouchScreen) && !hasModifier(event)) return;
  event.preventDefault();
  field.form?.requestSubmit();
}

/** A message to some of a lead's subagents. */
export function Broadcast({ lead, selected }: { lead: Block; selected?: Block }) {
  const { fields, change } = useForm(draftName(lead.id), BLANK);
  const { text, target } = fields;
  // A message for a subagent that has been deleted must not fall to the others.
  const hasNoTarget = target === "selected" && !selected;

  function submit(event: Event) {
    event.preventDefault();
    if (hasNoTarget || !text.trim()) return;
    const typedNames = fields.names.split(",").map((name) => name.trim());
    const names = target === "selected" ? [selected?.name ?? ""] : typedNames.filter(Boolean);
    const to = target === "selected" || target === "names" ? ({ target: "names", names } as const) : { target };
    change({ text: "" });
    void deliver(lead.id, { text, ...to });
  }

  const first: Option<Target> = { value: "selected", label: selected ? nameOf(selected) : "Choose…" };
  const options = selected || hasNoTarget ? [first, ...TARGETS] : TARGETS;
  return (
    <form class="broadcast" onSubmit={submit} onKeyDown={submitOnEnter}>
      <SelectField label="To" value={target} options={options} onChange={(target) => change({ target })} />
      {target === "names" && (
        <TextField
          label="Names"
          placeholder="Separated by commas"
          required
          value={fields.names}
          onChange={(names) => change({ names })}
        />
      )}
      <div class="broadcast-text">
        <TextField label="Message to subagents" rows={1} value={text} onChange={(text) => change({ text })} />
      </div>
      <Button type="submit" variant="primary" disabled={hasNoTarget}>
        Send
      </Button>
    </form>
  );
}
