import { useContext, useState } from "preact/hooks";
import { api } from "../api/client";
import { takeBack } from "../composer/takeBack";
import { firstLine, plural } from "../lib/format";
import { useAction, useResource } from "../lib/hooks";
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
        {firstLine(message.text) || "Attachment"}
      </span>
      <CopyButton text={message.text} label="Copy the message" />
      <Button compact onClick={() => run(() => attempt("take the message back", takeBack(blockId, message)))}>
        Put in the composer
      </Button>
    </li>
  );
}
