import { useContext, useState } from "preact/hooks";
import { api } from "../api/client";
import type { Message } from "../api/types";
import { Outbox } from "../composer/outbox";
import { firstLine, plural } from "../lib/format";
import { useAction, useResource } from "../lib/hooks";
import { focusPane } from "../state/focus";
import { activePane, showView } from "../state/navigation";
import { attempt } from "../state/toasts";
import { Button, CopyButton } from "../ui/Button";
import { ViewContext } from "./Fold";

const PAGE = 10;

/** The messages that were still queued when the block was stopped. Each can be had back whole. */
export function Unsent({ ids }: { ids: string[] }) {
  const [shown, setShown] = useState(PAGE);
  return (
    <div class="unsent">
      <p>{plural(ids.length, "message")} not sent, because the block was stopped</p>
      <ul aria-label="Not sent">
        {ids.slice(0, shown).map((id) => (
          <UnsentMessage key={id} id={id} />
        ))}
      </ul>
      {ids.length > shown && (
        <button type="button" class="link small" onClick={() => setShown(shown + PAGE)}>
          Show more ({ids.length - shown})
        </button>
      )}
    </div>
  );
}

function UnsentMessage({ id }: { id: string }) {
  const { blockId } = useContext(ViewContext);
  const { data: message, error } = useResource(() => api.message(blockId, id), [blockId, id]);
  const { run } = useAction();
  if (!message) return <li class="row">{error}</li>;
  return (
    <li class="row">
      <span class="grow truncate">
        {message.from && `${message.from}: `}
        {firstLine(message.text) || "Image"}
      </span>
      <CopyButton text={message.text} label="Copy the message" />
      <Button compact onClick={() => run(() => attempt("take the message back", takeBack(blockId, message)))}>
        Put in the composer
      </Button>
    </li>
  );
}

async function takeBack(blockId: string, { text, attachments }: Message): Promise<void> {
  const outbox = new Outbox(blockId);
  outbox.append(text);
  if (activePane.peek()?.view !== "chat") showView(blockId, "chat");
  focusPane(blockId, "composer");
  const files = (attachments ?? []).map(
    async ({ url, name, media_type: type }) => new File([await api.blob(url)], name, { type }),
  );
  await outbox.attach(await Promise.all(files));
}
