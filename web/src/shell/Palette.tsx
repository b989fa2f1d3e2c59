import { Search } from "lucide-preact";
import { useEffect, useId, useLayoutEffect, useState } from "preact/hooks";
import { api } from "../api/client";
import type { Block } from "../api/types";
import { StatusMark } from "../blocks/StatusMark";
import { type BlockStatus, kindOf, nameOf, statusOf } from "../blocks/status";
import { baseName } from "../lib/format";
import { arrowTarget, isComposing } from "../lib/keys";
import { matching } from "../lib/match";
import { topBlocks } from "../state/blocks";
import { goToBlock } from "../state/focus";
import { inbox } from "../state/inbox";
import { navigate, panes } from "../state/navigation";
import { closeDialog, openDialog } from "../state/overlay";
import { Modal } from "../ui/Dialog";
import { Keys } from "../ui/feedback";
import type { MenuItem } from "../ui/Menu";
import { allCommands } from "./commands";

const BLOCKS_UNASKED = 6;
const MOST_BLOCKS = 30;
const LONGEST_NAME = 200;
const LOOKUP_DELAY_MS = 100;

type Entry = MenuItem & { status?: BlockStatus };

/** With `beside`, the palette offers only blocks, to open in a new pane. */
export function openPalette({ beside = false } = {}): void {
  openDialog(<Palette beside={beside} />);
}

/** Whether a query is a command's own name, as "usage" is of "Go to Usage" and "rename" of "Rename…". */
function isNamed(label: string, query: string): boolean {
  const name = label.toLowerCase().replace(/…$/, "");
  return [name, name.replace(/^go to /, "")].includes(query.trim().toLowerCase());
}

/** `found` are blocks that the server has found by name. They come last, so that their arrival moves nothing else. */
function entriesFor(query: string, beside: boolean, found: Block[] = []): Entry[] {
  const listed = new Set([...inbox.peek(), ...topBlocks.peek()]);
  const listedIds = new Set([...listed].map(({ id }) => id));
  const entriesOf = (candidates: Block[]) =>
    candidates
      .filter((block) => !beside || !panes.value.some(({ id }) => id === block.id))
      .map((block) => ({
        label: nameOf(block),
        hint: [block.archived && "archived", kindOf(block), baseName(block.project), block.agent]
          .filter(Boolean)
          .join(" · "),
        status: statusOf(block),
        run: () => goToBlock(block.id, { beside }),
      }));
  const most = query || beside ? MOST_BLOCKS : BLOCKS_UNASKED;
  const blocks = matching(entriesOf([...listed]), query, ({ label, hint }) => `${label} ${hint}`).slice(0, most);
  const unlisted = entriesOf(found.filter(({ id }) => !listedIds.has(id)));
  if (beside) return [...blocks, ...unlisted];

  const search = {
    label: `Search transcripts for “${query}”`,
    icon: Search,
    run: () => navigate({ page: "search", query }),
  };
  const commands = matching(allCommands(), query, ({ label }) => label);
  const named = commands.filter(({ label }) => isNamed(label, query));
  const others = commands.filter((command) => !named.includes(command));
  return [...named, ...blocks, ...others, ...unlisted, ...(query.trim() ? [search] : [])];
}

function Palette({ beside }: { beside: boolean }) {
  const id = useId();
  const [query, setQuery] = useState("");
  // Entries stay put between keys, so that Enter acts on what was shown.
  const [entries, setEntries] = useState(() => entriesFor("", beside));
  const [selected, setSelected] = useState(0);
  useEffect(() => {
    const q = query.trim().slice(0, LONGEST_NAME);
    if (!q) return undefined;
    let current = true;
    const timer = setTimeout(async () => {
      // The blocks that the page knows are still offered if this fails.
      const page = await api.blocks({ q, archived: "any", batch_id: "any", limit: MOST_BLOCKS }).catch(() => undefined);
      if (current && page) setEntries(entriesFor(query, beside, page.blocks));
    }, LOOKUP_DELAY_MS);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [query, beside]);
  useLayoutEffect(() => {
    document.getElementById(`${id}-${selected}`)?.scrollIntoView({ block: "nearest" });
  }, [id, selected]);

  function choose(entry: Entry | undefined) {
    if (!entry) return;
    closeDialog();
    // The dialog gives the focus back as it closes, before the command may move it.
    queueMicrotask(entry.run);
  }

  function onKeyDown(event: KeyboardEvent) {
    const target = arrowTarget(event, selected, entries.length);
    if (isComposing(event) || (target === undefined && event.key !== "Enter")) return;
    event.preventDefault();
    if (target === undefined) choose(entries[selected]);
    else setSelected(target);
  }

  const prompt = beside ? "Open a block beside this one" : "Go to a block, or run a command";
  return (
    <Modal label="Command palette" class="palette" light>
      <div class="palette-field">
        <Search />
        <input
          role="combobox"
          aria-label={prompt}
          aria-expanded={entries.length > 0}
          aria-controls={id}
          aria-activedescendant={entries.length > 0 ? `${id}-${selected}` : undefined}
          placeholder={prompt}
          value={query}
          onKeyDown={onKeyDown}
          onInput={({ currentTarget: { value } }) => {
            setQuery(value);
            setEntries(entriesFor(value, beside));
            setSelected(0);
          }}
        />
      </div>
      <div id={id} class="palette-list" role="listbox" aria-label="Results" hidden={entries.length === 0}>
        {entries.map((entry, index) => (
          // biome-ignore lint/a11y/useKeyWithClickEvents: the combobox has the keyboard.
          <div
            key={index}
            id={`${id}-${index}`}
            class="option"
            role="option"
            tabIndex={-1}
            aria-selected={index === selected}
            onPointerMove={() => setSelected(index)}
            onClick={() => choose(entry)}
          >
            {entry.status && <StatusMark status={entry.status} terse />}
            {entry.icon && <entry.icon />}
            <span class="grow truncate">{entry.label}</span>
            <span class="small muted">{entry.checked ? "On" : entry.hint}</span>
            {entry.keys && <Keys shortcut={entry.keys} />}
          </div>
        ))}
      </div>
      {entries.length === 0 && <p class="palette-empty muted">No other block matches.</p>}
    </Modal>
  );
}
