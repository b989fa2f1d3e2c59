import { SquareTerminal } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { CliSession } from "../api/types";
import { useAction, usePages } from "../lib/hooks";
import { matching } from "../lib/match";
import { remember } from "../state/blocks";
import { openBlock } from "../state/navigation";
import { shortPath } from "../state/server";
import { attempt } from "../state/toasts";
import { Button } from "../ui/Button";
import { Ago, Empty, Loaded } from "../ui/feedback";
import { SearchBox } from "../ui/fields";
import { Page, ShowMore } from "../ui/Page";

export function ImportPage() {
  const [filter, setFilter] = useState("");
  const pages = usePages(async (cursor) => {
    const page = await api.cliSessions(cursor);
    return { items: page.sessions, next: page.next_cursor };
  }, []);

  return (
    <Page title="Import">
      <Loaded resource={pages}>
        {(sessions) => {
          if (sessions.length === 0) {
            return (
              <Empty icon={SquareTerminal} title="No conversations found">
                Those that you begin with an agent's CLI on this machine are listed here, ready to continue in Belay.
              </Empty>
            );
          }
          const shown = matching(sessions, filter, ({ title, cwd, agent }) => `${title} ${cwd} ${agent}`);
          return (
            <div class="stack">
              <p class="muted">Conversations that you began in a terminal. Importing one brings its whole history.</p>
              <SearchBox label="Filter by title, directory or agent" value={filter} onChange={setFilter} />
              <ul class="card list">
                {shown.map((session) => (
                  <SessionRow key={session.session_id} session={session} />
                ))}
                {shown.length === 0 && <li class="list-row muted">None of these matches.</li>}
              </ul>
              <ShowMore onClick={pages.more} />
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}

function SessionRow({ session: { agent, session_id, cwd, title, updated_at, block_id } }: { session: CliSession }) {
  const { busy, run } = useAction();
  async function adopt() {
    const block = await attempt("import it", remember(api.createBlock({ agent, session_id, cwd, name: title })));
    if (block) openBlock(block.id);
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
      {block_id ? (
        <Button variant="quiet" onClick={() => openBlock(block_id)}>
          Open
        </Button>
      ) : (
        <Button disabled={busy} onClick={() => run(adopt)}>
          {busy ? "Importing…" : "Import"}
        </Button>
      )}
    </li>
  );
}
