import { signal } from "@preact/signals";
import { SquareTerminal } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { CliSession } from "../api/types";
import { DirectoryField } from "../blocks/DirectoryField";
import { useDebounced } from "../lib/hooks";
import { remember } from "../state/blocks";
import { openBlock, visit } from "../state/navigation";
import { openDialog } from "../state/overlay";
import { shortPath } from "../state/server";
import { attempt } from "../state/toasts";
import { usePages, useVisit } from "../state/visits";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Ago, Empty, Loaded } from "../ui/feedback";
import { SearchBox } from "../ui/fields";
import { Page, ShowMore } from "../ui/Page";
import { useListChanges } from "./useListChanges";

export function ImportPage() {
  const [typed, setTyped] = useVisit("filter", "");
  const filter = useDebounced(typed.trim(), 200);
  const listChanges = useListChanges();
  const pages = usePages(
    async (cursor) => {
      const page = await api.cliSessions(filter, cursor);
      return { items: page.sessions, next: page.next_cursor };
    },
    filter,
    [listChanges],
  );

  return (
    <Page title="Import">
      <div class="stack">
        <p class="muted">Conversations that the agents' CLIs have saved. Importing one brings its whole history.</p>
        <SearchBox label="Filter by title or directory" value={typed} onChange={setTyped} />
      </div>
      <Loaded resource={pages}>
        {(sessions) =>
          sessions.length === 0 ? (
            <Empty icon={SquareTerminal} title={filter ? "No conversation matches" : "No conversations found"}>
              Those that you begin with an agent's CLI on this machine are listed here, ready to continue in Belay.
            </Empty>
          ) : (
            <ul class="card list">
              {sessions.map((session) => (
                <SessionRow key={session.session_id} session={session} />
              ))}
            </ul>
          )
        }
      </Loaded>
      <ShowMore onClick={pages.more} />
    </Page>
  );
}

/** The ids of the conversations that are being imported. An import outlasts the page. */
const underWay = signal<string[]>([]);

/** Opens the new block, unless the person has gone elsewhere meanwhile. */
async function importSession({ agent, session_id, title }: CliSession, cwd: string): Promise<void> {
  const startedIn = visit.peek();
  underWay.value = [...underWay.peek(), session_id];
  try {
    const block = await remember(api.createBlock({ agent, session_id, cwd, name_hint: title }));
    if (visit.peek() === startedIn) openBlock(block.id);
  } finally {
    underWay.value = underWay.peek().filter((id) => id !== session_id);
  }
}

function ElsewhereDialog({ session }: { session: CliSession }) {
  const [cwd, setCwd] = useState("");
  return (
    <FormDialog
      title="Import into another directory"
      submitLabel="Import"
      startAt="Directory"
      onSubmit={() => importSession(session, cwd)}
    >
      <p class="plain-text">
        {session.cwd ? shortPath(session.cwd) : "Its directory"} has gone. Choose where the conversation is to go on.
      </p>
      <DirectoryField worker="" value={cwd} onChange={setCwd} />
    </FormDialog>
  );
}

function SessionRow({ session }: { session: CliSession }) {
  const { agent, cwd, cwd_missing, title, updated_at, block_id } = session;
  const busy = underWay.value.includes(session.session_id);
  function start() {
    if (cwd_missing) openDialog(<ElsewhereDialog session={session} />);
    else void attempt("import it", importSession(session, cwd));
  }
  return (
    <li class="list-row">
      <div class="grow">
        <p class="truncate">
          <strong>{title || "Untitled"}</strong>
        </p>
        <p class="truncate small muted">
          {agent} · <Ago time={updated_at} /> · {shortPath(cwd)}
        </p>
      </div>
      {cwd_missing && !block_id && <span class="tag">Directory gone</span>}
      {block_id ? (
        <Button variant="quiet" onClick={() => openBlock(block_id)}>
          Open
        </Button>
      ) : (
        <Button disabled={busy} onClick={start}>
          {busy ? "Importing…" : "Import"}
        </Button>
      )}
    </li>
  );
}
