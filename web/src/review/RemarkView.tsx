import { Pencil, Trash2 } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../lib/hooks";
import { hasModifier, isComposing } from "../lib/keys";
import { useForm } from "../state/drafts";
import { Button, IconButton } from "../ui/Button";
import { Keys, Problem } from "../ui/feedback";
import type { Remark, RemarkActions } from "./remarks";

interface RemarkProps {
  remark: Remark;
  /** Its lines are not above it. */
  adrift: boolean;
  actions: RemarkActions;
}

export function RemarkView({ remark, adrift, actions }: RemarkProps) {
  const { sent, outdated, draft, quote, text } = remark;
  return (
    <div class="remark-row">
      <article class="remark card" aria-label={`Comment on ${linesOf(remark)}`} data-sent={sent}>
        <header class="row">
          <span class="small muted">On {linesOf(remark)}</span>
          {sent && <span class="tag">Sent</span>}
          {outdated && (
            <span class="tag" data-tone="amber" title="These lines have changed since">
              Outdated
            </span>
          )}
          <span class="grow" />
          {!draft && !sent && (
            <IconButton compact icon={Pencil} label="Edit the comment" onClick={() => actions.edit(remark)} />
          )}
          {!draft && (
            <IconButton compact icon={Trash2} label="Delete the comment" onClick={() => actions.remove(remark)} />
          )}
        </header>
        {adrift && quote && <blockquote class="plain-text">{quote}</blockquote>}
        {draft ? <Editor remark={remark} draft={draft} actions={actions} /> : <p class="plain-text">{text}</p>}
      </article>
    </div>
  );
}

function linesOf({ side, first, last }: Remark): string {
  return `${side === "old" ? "old " : ""}${first === last ? `line ${first}` : `lines ${first}–${last}`}`;
}

function Editor({ remark, draft, actions }: Omit<RemarkProps, "adrift"> & { draft: string }) {
  const form = useForm(draft, { text: remark.text });
  const { text } = form.fields;
  const { busy, error, run } = useAction();
  const area = useRef<HTMLTextAreaElement>(null);

  // One that was kept from before does not take the keyboard.
  useLayoutEffect(() => {
    if (!actions.takeFocus(remark)) return;
    area.current?.focus();
    // The list hides a row until it has measured it.
    if (document.activeElement !== area.current) requestAnimationFrame(() => area.current?.focus());
  });

  function close() {
    area.current?.closest<HTMLElement>("[tabindex]")?.focus({ preventScroll: true });
    form.discard();
    actions.close(remark);
  }

  function save() {
    if (text.trim()) void run(() => actions.save(remark, text).then(close));
  }

  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event)) return;
    if (event.key === "Enter" && hasModifier(event)) save();
    if (event.key === "Escape" && text === remark.text) close();
  }

  return (
    <>
      <textarea
        ref={area}
        aria-label="Comment"
        placeholder="What should change here?"
        value={text}
        readOnly={busy}
        onInput={(event) => form.change({ text: event.currentTarget.value })}
        onKeyDown={onKeyDown}
      />
      {error && <Problem>{error}</Problem>}
      <footer class="row">
        <span class="grow" />
        <span class="if-roomy">
          <Keys shortcut="mod+enter" />
        </span>
        <Button compact onClick={close}>
          Cancel
        </Button>
        <Button compact variant="primary" disabled={busy || !text.trim()} onClick={save}>
          {remark.stored ? "Save" : "Add comment"}
        </Button>
      </footer>
    </>
  );
}
