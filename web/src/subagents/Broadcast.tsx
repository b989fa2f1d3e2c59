import { useRef } from "preact/hooks";
import { api } from "../api/client";
import type { Block, Broadcast as Message } from "../api/types";
import { nameOf } from "../blocks/status";
import { plural } from "../lib/format";
import { useAction } from "../lib/hooks";
import { useForm } from "../state/drafts";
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

export function Broadcast({ lead, selected }: { lead: Block; selected?: Block }) {
  const { fields, change } = useForm(`${lead.id}/subagents`, { text: "", names: "", target: "selected" as Target });
  // What is typed during a slow send is another message.
  const latest = useRef("");
  latest.current = fields.text;
  const { busy, run } = useAction();
  const target = fields.target === "selected" && !selected ? "all_nested" : fields.target;

  async function send() {
    const names = target === "selected" ? [selected?.name ?? ""] : fields.names.split(",").map((name) => name.trim());
    const to = target === "selected" || target === "names" ? ({ target: "names", names } as const) : { target };
    const reply = await attempt("send the message", api.broadcast(lead.id, { text: fields.text, ...to }));
    if (!reply) return;
    const reached = reply.block_ids.length;
    toast({ title: `Sent to ${plural(reached, "subagent")}`, failed: reached === 0 });
    if (reached > 0 && latest.current === fields.text) change({ text: "" });
  }

  const options: Option<Target>[] = selected ? [{ value: "selected", label: nameOf(selected) }, ...TARGETS] : TARGETS;
  return (
    <form
      class="broadcast"
      onSubmit={(event) => {
        event.preventDefault();
        void run(send);
      }}
    >
      <SelectField label="To" value={target} options={options} onChange={(chosen) => change({ target: chosen })} />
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
        <TextField label="Message to subagents" required value={fields.text} onChange={(text) => change({ text })} />
      </div>
      <Button type="submit" variant="primary" disabled={busy}>
        Send
      </Button>
    </form>
  );
}
