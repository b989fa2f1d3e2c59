import { Clock, Pause, X } from "lucide-preact";
import { api } from "../api/client";
import type { Block, Message } from "../api/types";
import { firstLine, formatTime, plural } from "../lib/format";
import { useResource } from "../lib/hooks";
import { now } from "../state/clock";
import { attempt, toast } from "../state/toasts";
import { IconButton } from "../ui/Button";
import { takeBack } from "./takeBack";

function describe({ state, not_before }: Message): string {
  if (state === "held") return "Held";
  return not_before && Date.parse(not_before) > now() ? `Goes at ${formatTime(not_before)}` : "Queued";
}

/** The messages that the agent has not been given yet. */
export function Queue({ block: { id, pending, version } }: { block: Block }) {
  const { data, reload } = useResource(
    () => (pending > 0 ? api.pendingMessages(id) : undefined),
    [id, pending, version],
  );
  if (pending === 0 || !data?.messages.length) return null;

  async function withdraw(message: Message) {
    if (await attempt("withdraw the message", api.withdraw(id, message.id))) {
      const run = () => attempt("take the message back", takeBack(id, message));
      toast({ title: "Message withdrawn", detail: firstLine(message.text), action: { label: "Edit", run } });
    }
    reload();
  }

  return (
    <ul class="queue" aria-label="Queued messages">
      {data.messages.map((message) => (
        <li key={message.id} class="row">
          {message.state === "held" ? <Pause /> : <Clock />}
          <span class="grow truncate" title={message.text}>
            {message.from && `${message.from}: `}
            {firstLine(message.text)}
          </span>
          {message.attachments?.length ? (
            <span class="small">{plural(message.attachments.length, "file")} ·</span>
          ) : null}
          <span class="small numeric">{describe(message)}</span>
          <IconButton compact icon={X} label="Withdraw" onClick={() => withdraw(message)} />
        </li>
      ))}
    </ul>
  );
}
