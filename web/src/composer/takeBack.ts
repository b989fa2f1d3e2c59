import { api } from "../api/client";
import type { Message } from "../api/types";
import { focusPane } from "../state/focus";
import { activePane, showView } from "../state/navigation";
import { Outbox } from "./outbox";

/** Puts a message back in the composer, with its files, below whatever is there. */
export async function takeBack(
  blockId: string,
  { text, attachments }: Pick<Message, "text" | "attachments">,
): Promise<void> {
  const outbox = new Outbox(blockId);
  outbox.append(text);
  if (activePane.peek()?.view !== "chat") showView(blockId, "chat");
  focusPane(blockId, "composer");
  const files = (attachments ?? []).map(
    async ({ url, name, media_type: type }) => new File([await api.blob(url)], name, { type }),
  );
  await outbox.attach(await Promise.all(files));
}
