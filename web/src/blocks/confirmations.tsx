import { TriangleAlert } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { hasCode, messageOf } from "../api/http";
import type { Block, Losses, WorktreeFate } from "../api/types";
import { Outbox } from "../composer/outbox";
import { formatList, plural } from "../lib/format";
import { useResource } from "../lib/hooks";
import { applyChanges, remember } from "../state/blocks";
import { discardDrafts } from "../state/drafts";
import { closePane } from "../state/navigation";
import { openDialog } from "../state/overlay";
import { shortPath } from "../state/server";
import { attempt } from "../state/toasts";
import { FormDialog } from "../ui/Dialog";
import { Callout, Loading } from "../ui/feedback";
import { Choice } from "../ui/fields";
import { isUnfinished, nameTasks } from "../work/work";
import { stop } from "./actions";
import { isBusy, nameOf } from "./status";

// A step that destroys something first says what.

type Props = { block: Block };

export const openDelete = (block: Block) => openDialog(<DeleteDialog block={block} />);

/** Stops a block at once, unless that would end subagents, background tasks or timers too. */
export async function askToStop(block: Block): Promise<void> {
  const tree = await attempt(`stop ${nameOf(block)}`, api.tree(block.id));
  if (!tree) return;
  const busy = tree.blocks.filter((member) => member.id !== block.id && isBusy(member));
  const tasks = tree.blocks.flatMap((member) => member.tasks ?? []).filter(isUnfinished);
  if (busy.length === 0 && tasks.length === 0) return void stop(block);
  openDialog(
    <FormDialog
      title={`Stop ${nameOf(block)}?`}
      submitLabel="Stop"
      danger
      onSubmit={() => remember(api.stop(block.id))}
    >
      {busy.length > 0 && (
        <p class="plain-text">
          This also ends the work of {plural(busy.length, "subagent")}: {formatList(busy.map(nameOf))}.
        </p>
      )}
      {tasks.length > 0 && <p class="plain-text">This also ends {nameTasks(tasks)}.</p>}
    </FormDialog>,
  );
}

/** What would go with the worktrees. Where there are several, each is named by its branch. */
function describeLosses(removals: Losses["removals"]): string {
  const several = removals.length > 1;
  return removals
    .map((removal) => {
      const lost = describeRemoval(removal);
      return lost && several ? `${removal.branch}:\n${lost}` : lost;
    })
    .filter(Boolean)
    .join("\n");
}

/** What would go with one worktree, a line for each kind. */
function describeRemoval(removal: Losses["removals"][number]): string {
  const { uncommitted, commits, submodule_commits, ignored, unreadable } = removal;
  const lines = [
    uncommitted > 0 && `${plural(uncommitted, "file")} with uncommitted changes`,
    commits > 0 && `${plural(commits, "commit")} that no other branch has`,
    submodule_commits && `${plural(submodule_commits, "unpushed commit")} in its submodules`,
    ignored.length > 0 && `Files that git ignores: ${formatList(ignored)}`,
    unreadable && `Files that cannot be checked: ${unreadable}`,
  ];
  return lines.filter(Boolean).join("\n");
}

/** Deletes with no word on worktrees at first. If the server refuses for the work that they hold, the person chooses. */
function useWorktreeChoice(known: string, several: boolean) {
  const [refusal, setRefusal] = useState("");
  const [fate, setFate] = useState<WorktreeFate>("keep");
  const atRisk = refusal || known;

  /** Returns whether it is deleted. */
  async function remove(request: (fate?: WorktreeFate) => Promise<unknown>): Promise<boolean> {
    try {
      await request(atRisk ? fate : undefined);
      return true;
    } catch (error) {
      if (!hasCode(error, "unsaved_work")) throw error;
      // The rest of the refusal is about the API's parameters.
      setRefusal(messageOf(error).replace(/;[^;]*$/, ""));
      return false;
    }
  }

  const choice = atRisk && (
    <>
      <Callout
        tone="amber"
        role="alert"
        icon={TriangleAlert}
        title={several ? "Its worktrees hold work" : "Its worktree holds work"}
      >
        {atRisk}
      </Callout>
      <Choice
        group="worktree"
        label={several ? "Keep the worktrees and their branches" : "Keep the worktree and its branch"}
        value={fate === "keep"}
        onChange={() => setFate("keep")}
      />
      <Choice
        group="worktree"
        label="Discard the work"
        value={fate === "discard"}
        onChange={() => setFate("discard")}
      />
    </>
  );
  return { choice, remove };
}

function DeleteDialog({ block }: Props) {
  // A worker that does not answer must not keep its blocks from being deleted.
  const survey = useResource(() => Promise.all([api.tree(block.id), api.losses(block.id).catch(() => undefined)]), []);
  const [tree, losses] = survey.data ?? [];
  const subagents = tree?.blocks.filter(({ id }) => id !== block.id) ?? [];
  const removals = losses?.removals ?? [];
  const several = removals.length > 1;
  // Once its work is merged, what git ignores is what the set-up left. That is named, but is no cause for a warning.
  const leftovers = block.git?.merged && !several ? (removals[0]?.ignored ?? []) : [];
  const atRisk = describeLosses(leftovers.length > 0 ? removals.map((each) => ({ ...each, ignored: [] })) : removals);
  const worktree = useWorktreeChoice(atRisk, several);

  async function remove() {
    if (!(await worktree.remove((fate) => api.deleteBlock(block.id, fate)))) return false;
    closePane(block.id);
    applyChanges([], [block.id]);
    new Outbox(block.id).discard();
    discardDrafts((name) => name.split("/")[0] === block.id);
    return true;
  }

  const held = losses?.worktree ?? block.worktree;
  const others =
    subagents.length > 0 && ` and ${plural(subagents.length, "subagent")} (${formatList(subagents.map(nameOf))})`;
  return (
    <FormDialog
      title={`Delete ${nameOf(block)}?`}
      submitLabel="Delete"
      danger
      unready={survey.loading}
      onSubmit={remove}
    >
      <p>This ends its agent, and deletes its transcript{others}. It cannot be undone.</p>
      {block.pending > 0 && <p>The agent has yet to get {plural(block.pending, "message")}.</p>}
      {survey.loading && <Loading />}
      {several && (
        <p class="muted plain-text">
          It is the last to hold {removals.length} worktrees, on {formatList(removals.map(({ branch }) => branch))}.
          {!worktree.choice && " They and their branches go too, and hold no work."}
        </p>
      )}
      {held && !several && !survey.loading && (
        <p class="muted plain-text">
          Its worktree is {shortPath(held.path)}, on {held.branch}.
          {losses?.shared && " It stays, since another block works there."}
          {losses?.kept && !losses.shared && " It stays, as was chosen before."}
          {!losses && " What it holds could not be checked."}
          {losses && !losses.shared && !losses.kept && !worktree.choice && " Both go too, and hold no work."}
          {leftovers.length > 0 && ` The files that git ignores go with it: ${formatList(leftovers)}.`}
        </p>
      )}
      {worktree.choice}
    </FormDialog>
  );
}
