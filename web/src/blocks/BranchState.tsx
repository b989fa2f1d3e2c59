import { GitBranch } from "lucide-preact";
import type { Block } from "../api/types";
import { plural } from "../lib/format";
import { ChangeCount } from "../text/DiffView";

/** A block's branch and its changes, as the server last saw them. Showing it runs no git. */
export function BranchState({ block }: { block: Block }) {
  const { git, worktree } = block;
  if (!worktree && !git?.files && !git?.conflict) return null;
  return (
    <span class="branch-state row small">
      <span class="branch muted">
        <GitBranch />
        <span class="truncate">{git?.branch || worktree?.branch}</span>
      </span>
      {git && <ChangeCount {...git} />}
      <BranchTag block={block} />
    </span>
  );
}

/** The one thing to know of a branch, if there is any: a conflict, that it is merged, or that it is behind. */
export function BranchTag({ block: { git } }: { block: Block }) {
  if (!git) return null;
  const tags = [
    git.conflict && { label: "conflict", tone: "red", title: "Files are left to resolve" },
    git.merged && { label: "merged", tone: "violet", title: `All of its work is in ${git.base}` },
    git.would_conflict && { label: "will conflict", tone: "amber", title: `It conflicts with ${git.base}` },
    git.behind > 0 && { label: `${git.behind} behind`, title: `${git.base} has ${plural(git.behind, "new commit")}` },
  ];
  const tag = tags.find((each) => each !== false);
  return tag ? (
    <span class="tag" data-tone={tag.tone} title={tag.title}>
      {tag.label}
    </span>
  ) : null;
}
