import { Columns2, Ellipsis, FileDiff, GitBranch, MessageSquare, X } from "lucide-preact";
import type { Block } from "../api/types";
import { BranchTag } from "../blocks/BranchState";
import { substituteOf } from "../blocks/choices";
import { blockCommands, toggleView } from "../blocks/commands";
import { BlockName, StatusMark } from "../blocks/StatusMark";
import { nameOf, statusOf } from "../blocks/status";
import { VerdictLink } from "../grading/VerdictLink";
import { baseName } from "../lib/format";
import { openPalette } from "../shell/Palette";
import { useBlock } from "../state/blocks";
import { closePane, showView } from "../state/navigation";
import { blockHref, hrefOf, MAX_PANES, type Pane } from "../state/routes";
import { shortPath } from "../state/server";
import { ChangeCount } from "../text/DiffView";
import { Button, IconButton } from "../ui/Button";
import { Elapsed } from "../ui/feedback";
import { Menu } from "../ui/Menu";
import { DrawerButton } from "../ui/Page";

export function PaneHeader({ block, pane, count }: { block: Block; pane: Pane; count: number }) {
  const lead = useBlock(block.parent_id);
  const place = [baseName(shortPath(block.project)), block.agent, block.worker].filter(Boolean).join(" · ");
  return (
    <header class="bar pane-header">
      <DrawerButton />
      <div class="grow">
        <div class="row">
          <h2 class="truncate">
            <BlockName block={block} />
          </h2>
          {block.archived && <span class="tag">Archived</span>}
        </div>
        <div class="row small muted">
          <StatusMark status={statusOf(block)} />
          <VerdictLink block={block} />
          {block.busy_since && <Elapsed from={block.busy_since} />}
          <span class="truncate" title={block.cwd}>
            {place}
          </span>
          {substituteOf(block) && (
            <span class="truncate" title={`Its model is set to ${block.model}`}>
              last answered by {block.answered_by}
            </span>
          )}
          {block.worktree && (
            <span class="branch" title={block.worktree.path}>
              <GitBranch />
              <span class="truncate">{block.worktree.branch}</span>
            </span>
          )}
          <BranchTag block={block} />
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
        <ChangesButton block={block} />
      ) : (
        <Button compact icon={MessageSquare} aria-label="Conversation" onClick={() => showView(block.id, "chat")}>
          <span class="if-roomy">Conversation</span>
        </Button>
      )}
      {count < MAX_PANES && (
        <IconButton
          class="if-roomy"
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

/** It stands out once there is something to review. */
function ChangesButton({ block }: { block: Block }) {
  const show = () => toggleView(block, "changes");
  if (!block.git?.files) return <IconButton icon={FileDiff} label="Changes" onClick={show} />;
  return (
    <Button compact icon={FileDiff} aria-label="Changes" onClick={show}>
      <span class="if-roomy">
        Changes <ChangeCount {...block.git} />
      </span>
    </Button>
  );
}
