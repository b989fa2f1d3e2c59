import { TriangleAlert } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { hasCode, messageOf } from "../api/http";
import type { Block } from "../api/types";
import { Outbox } from "../composer/outbox";
import { formatList, plural } from "../lib/format";
import { applyChanges, remember } from "../state/blocks";
import { discardDrafts } from "../state/drafts";
import { closePane } from "../state/navigation";
import { openDialog } from "../state/overlay";
import { attempt } from "../state/toasts";
import { FormDialog } from "../ui/Dialog";
import { Callout } from "../ui/feedback";
import { Choice } from "../ui/fields";
import { stop } from "./actions";
import { isBusy, nameOf } from "./status";

// A step that destroys something first says what.

type Props = { block: Block };

export const openDelete = (block: Block) => openDialog(<DeleteDialog block={block} />);

/** Stops a block at once, unless that would end subagents too. */
export async function askToStop(block: Block): Promise<void> {
  const tree = await attempt(`stop ${nameOf(block)}`, api.tree(block.id));
  if (!tree) return;
  const busy = tree.blocks.filter((member) => member.id !== block.id && isBusy(member));
  if (busy.length === 0) return void stop(block);
  openDialog(
    <FormDialog
      title={`Stop ${nameOf(block)}?`}
      submitLabel="Stop"
      danger
      onSubmit={() => remember(api.stop(block.id))}
    >
      <p class="plain-text">
        This also ends the work of {plural(busy.length, "subagent")}: {formatList(busy.map(nameOf))}.
      </p>
    </FormDialog>,
  );
}

function DeleteDialog({ block }: Props) {
  // The server refuses at first if the worktree holds work, and says what.
  const [unsaved, setUnsaved] = useState<string>();
  const [worktree, setWorktree] = useState<"keep" | "discard">("keep");

  async function remove() {
    try {
      await api.deleteBlock(block.id, unsaved ? worktree : undefined);
    } catch (error) {
      if (!hasCode(error, "unsaved_work")) throw error;
      // The rest of the refusal is about the API's parameters.
      setUnsaved(/ has (\d[^;]*);/.exec(messageOf(error))?.[1] ?? messageOf(error));
      return false;
    }
    closePane(block.id);
    applyChanges([], [block.id]);
    new Outbox(block.id).discard();
    discardDrafts((name) => name.split("/")[0] === block.id);
    return true;
  }

  return (
    <FormDialog title={`Delete ${nameOf(block)}?`} submitLabel="Delete" danger onSubmit={remove}>
      <p>This ends its agent, and deletes its transcript and its subagents. It cannot be undone.</p>
      {unsaved && (
        <>
          <Callout tone="amber" role="alert" icon={TriangleAlert} title="Its worktree holds work">
            {unsaved}
          </Callout>
          <Choice
            group="worktree"
            label="Keep the worktree and its branch"
            hint={block.worktree?.path}
            value={worktree === "keep"}
            onChange={() => setWorktree("keep")}
          />
          <Choice
            group="worktree"
            label="Discard the work"
            value={worktree === "discard"}
            onChange={() => setWorktree("discard")}
          />
        </>
      )}
    </FormDialog>
  );
}
