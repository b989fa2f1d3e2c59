import { useMemo } from "preact/hooks";
import type { Block, Comment } from "../api/types";
import { isInTurn } from "../blocks/status";
import { randomId } from "../lib/browser";
import { firstLine, plural } from "../lib/format";
import { draftNamed, useForm } from "../state/drafts";
import { showView } from "../state/navigation";
import { toast } from "../state/toasts";
import { FormDialog } from "../ui/Dialog";
import { TextField } from "../ui/fields";
import { reviewApi } from "./api";

/** Shows what the agent is about to get, and takes a word on the whole. */
export function SendDialog({ block, unsent, onSent }: { block: Block; unsent: Comment[]; onSent(): void }) {
  const form = useForm(`${block.id}/review`, { text: "" });
  const { text } = form.fields;
  // Trying again cannot deliver it twice.
  const messageId = useMemo(randomId, [text]);
  const unfinished = useMemo(() => draftNamed<unknown[]>(`${block.id}/editors`).value.peek()?.length ?? 0, [block.id]);
  const what = plural(unsent.length, "comment");

  async function send() {
    await reviewApi.sendComments(block.id, messageId, text);
    onSent();
    toast({
      title: isInTurn(block) ? `Queued ${what} behind this turn` : `Sent ${what}`,
      action: { label: "Show", run: () => showView(block.id, "chat") },
    });
  }

  return (
    <FormDialog title={`Send ${what} to ${block.agent}`} submitLabel="Send" form={form} onSubmit={send}>
      <ul class="card list review-summary" tabIndex={0}>
        {unsent.map(({ id, path, line, end_line, text: said, outdated }) => (
          <li key={id}>
            <code class="truncate muted">
              {path}:{line}
              {end_line > line && `–${end_line}`}
              {outdated && " (outdated)"}
            </code>
            <span class="truncate">{firstLine(said)}</span>
          </li>
        ))}
      </ul>
      {unfinished > 0 && (
        <p class="muted">This leaves out what you are still writing in {plural(unfinished, "comment")}.</p>
      )}
      <TextField
        label="Message"
        placeholder="Anything else? This is optional."
        rows={2}
        autofocus
        value={text}
        onChange={(text) => form.change({ text })}
      />
    </FormDialog>
  );
}
