import { Columns2, Ellipsis, FileDiff, GitBranch, MessageSquare, SearchX, X } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { api } from "../api/client";
import { hasStatus } from "../api/http";
import type { Block } from "../api/types";
import { blockCommands, toggleView } from "../blocks/commands";
import { StatusMark } from "../blocks/StatusMark";
import { isBusy, nameOf, statusOf } from "../blocks/status";
import { baseName } from "../lib/format";
import { usePolling } from "../lib/hooks";
import { openPalette } from "../shell/Palette";
import { blocks, useBlock, useLoadedBlocks } from "../state/blocks";
import { activePane, closePane, focusedId, showView } from "../state/navigation";
import { blockHref, hrefOf, MAX_PANES, type Pane } from "../state/routes";
import { shortPath } from "../state/server";
import { Button, IconButton } from "../ui/Button";
import { Elapsed, Empty, Loaded, Loading } from "../ui/feedback";
import { Segmented } from "../ui/fields";
import { lazy } from "../ui/lazy";
import { Menu } from "../ui/Menu";
import { DrawerButton } from "../ui/Page";
import { Conversation } from "./Conversation";
import { paneElementId } from "./focus";

const Changes = lazy(async () => (await import("./Changes")).Changes);
const SubagentsView = lazy(async () => (await import("../subagents/SubagentsView")).SubagentsView);

const hasMouse = matchMedia("(pointer: fine)").matches;

export function Panes({ panes }: { panes: Pane[] }) {
  const activeId = activePane.value?.id;
  return (
    <>
      <h1 class="visually-hidden">Conversations</h1>
      {panes.length > 1 && <PaneTabs panes={panes} activeId={activeId} />}
      <div class="panes" data-count={panes.length}>
        {panes.map((pane) => (
          <PaneFrame key={pane.id} pane={pane} active={pane.id === activeId} count={panes.length} />
        ))}
      </div>
    </>
  );
}

function focus(id: string | undefined): void {
  focusedId.value = id;
}

/** On a narrow screen one pane is shown at a time. */
function PaneTabs({ panes, activeId }: { panes: Pane[]; activeId?: string }) {
  const options = panes.map(({ id }, index) => ({
    value: id,
    label: `${index + 1} ${blocks.value.get(id)?.name ?? ""}`,
  }));
  return (
    <div class="pane-tabs">
      <Segmented label="Panes" value={activeId} options={options} onChange={focus} />
    </div>
  );
}

function PaneFrame({ pane, active, count }: { pane: Pane; active: boolean; count: number }) {
  const block = useBlock(pane.id);
  const tree = useLoadedBlocks(() => loadTree(pane.id), [pane.id]);
  // The socket tells nothing of a batch's items.
  usePolling(tree, 1000, Boolean(block?.batch_id && isBusy(block)));

  const element = useRef<HTMLElement>(null);
  const ready = block !== undefined;
  // biome-ignore lint/correctness/useExhaustiveDependencies: only a pane that has just opened takes the keyboard.
  useLayoutEffect(() => {
    if (active && hasMouse) element.current?.querySelector("textarea")?.focus();
  }, [ready]);

  return (
    <section
      ref={element}
      id={paneElementId(pane.id)}
      class="pane"
      aria-label={block ? nameOf(block) : "Block"}
      data-active={active}
      tabIndex={-1}
      onFocusIn={() => focus(pane.id)}
    >
      {block ? (
        <>
          <PaneHeader block={block} pane={pane} count={count} />
          {pane.view === "chat" && <Conversation key={pane.seq} block={block} target={pane.seq} />}
          {pane.view === "changes" && <Changes block={block} />}
          {pane.view === "subagents" && <SubagentsView lead={block} />}
        </>
      ) : (
        <>
          <header class="bar">
            <DrawerButton />
          </header>
          <Loaded resource={tree}>{() => (tree.loading ? <Loading /> : <Missing id={pane.id} />)}</Loaded>
        </>
      )}
    </section>
  );
}

async function loadTree(id: string): Promise<Block[]> {
  try {
    return (await api.tree(id)).blocks;
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    throw error;
  }
}

function Missing({ id }: { id: string }) {
  return (
    <Empty
      icon={SearchX}
      title="This block does not exist"
      actions={<Button onClick={() => closePane(id)}>Close the pane</Button>}
    >
      It may have been deleted.
    </Empty>
  );
}

function PaneHeader({ block, pane, count }: { block: Block; pane: Pane; count: number }) {
  const lead = useBlock(block.parent_id);
  const place = [baseName(shortPath(block.project)), block.agent, block.worker].filter(Boolean).join(" · ");
  return (
    <header class="bar pane-header">
      <DrawerButton />
      <div class="grow">
        <div class="row">
          <h2 class="truncate">{nameOf(block)}</h2>
          {block.archived && <span class="tag">Archived</span>}
        </div>
        <div class="row small muted">
          <StatusMark status={statusOf(block)} />
          {block.busy_since && <Elapsed from={block.busy_since} />}
          <span class="truncate" title={block.cwd}>
            {place}
          </span>
          {block.worktree && (
            <span class="branch" title={block.worktree.path}>
              <GitBranch />
              <span class="truncate">{block.worktree.branch}</span>
            </span>
          )}
          {block.parent_id && (
            <a class="link truncate" href={blockHref(block.parent_id)}>
              {lead ? nameOf(lead) : "Its lead"}
            </a>
          )}
          {block.batch_id && (
            <a class="link" href={hrefOf({ page: "batch", id: block.batch_id })}>
              Batch
            </a>
          )}
        </div>
      </div>
      {pane.view === "chat" ? (
        <IconButton icon={FileDiff} label="Changes" onClick={() => toggleView(block, "changes")} />
      ) : (
        <Button compact icon={MessageSquare} onClick={() => showView(block.id, "chat")}>
          Conversation
        </Button>
      )}
      {count < MAX_PANES && (
        <IconButton
          class="split"
          icon={Columns2}
          label="Open a block beside this one"
          onClick={() => openPalette({ beside: true })}
        />
      )}
      <Menu icon={Ellipsis} label="Actions" items={() => blockCommands(block)} />
      {count > 1 && <IconButton icon={X} label="Close the pane" onClick={() => closePane(block.id)} />}
    </header>
  );
}
