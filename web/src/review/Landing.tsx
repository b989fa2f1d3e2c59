import { ArrowDownToLine, ArrowUpFromLine, Ellipsis, GitCommitHorizontal, GitMerge, Send } from "lucide-preact";
import type { Block, Comment, GitStatus } from "../api/types";
import { openDelete } from "../blocks/confirmations";
import { isBusy } from "../blocks/status";
import { plural } from "../lib/format";
import { useViewCommands } from "../panes/viewCommands";
import { Requests } from "../requests/RequestCard";
import { openDialog } from "../state/overlay";
import { Button } from "../ui/Button";
import { Callout } from "../ui/feedback";
import { Menu, type MenuItem } from "../ui/Menu";
import { reviewApi, type Standing } from "./api";
import { Conflict } from "./Conflict";
import { setStep, takeStep, useStep } from "./gitActions";
import { CommitDialog, MergeDialog } from "./gitDialogs";
import { SendDialog } from "./SendDialog";
import { StepReport } from "./StepReport";

interface LandingProps {
  block: Block;
  git: Standing;
  comments: Comment[];
  /** Something has been done to the working tree or the comments. */
  onChange(): void;
  onShow(path: string): void;
}

/** The foot of the review: how the branch stands, and what can be done next. */
export function Landing(props: LandingProps) {
  const { block, git, onChange, onShow } = props;
  const step = useStep(block.id, onChange);
  const moves = step?.running ? [] : movesOf(props);
  const [next, ...others] = moves;
  const standing = summaryOf(git);
  const isStopped = git.conflicts.length > 0 || git.operation !== undefined;
  useViewCommands(block.id, () => moves);

  const remove = (
    <Button compact onClick={() => openDelete(block)}>
      Delete the block…
    </Button>
  );
  return (
    <section class="landing" aria-label="Branch">
      <Requests block={block} />
      {step && <StepReport blockId={block.id} step={step} />}
      {isStopped && !step?.running && <Conflict block={block} git={git} onShow={onShow} />}
      {git.merged && (
        <Callout tone="violet" role="status" icon={GitMerge} title={`Merged into ${git.base}`} actions={remove} />
      )}
      {(standing || next) && (
        <div class="row">
          <span class="standing grow small muted">{standing}</span>
          {others.toReversed().map((move) => (
            <MoveButton key={move.label} move={move} class="if-wide" />
          ))}
          {others.length > 0 && (
            <Menu compact class="unless-wide" icon={Ellipsis} label="Other steps" items={() => others} />
          )}
          {next && <MoveButton move={next} variant={isBusy(block) ? undefined : "primary"} />}
        </div>
      )}
    </section>
  );
}

function MoveButton({ move, ...rest }: { move: MenuItem; class?: string; variant?: "primary" }) {
  return (
    <Button compact icon={move.icon} title={move.hint} onClick={() => move.run()} {...rest}>
      {move.label}
    </Button>
  );
}

/** What can be done now, the likeliest first. Nothing that rewrites files is offered while the agent works. */
function movesOf({ block, git, comments, onChange }: LandingProps): MenuItem[] {
  const { id } = block;
  const unsent = block.kind === "session" ? comments.filter(({ sent }) => !sent) : [];
  const isSettled = git.conflicts.length === 0 && git.operation === undefined && !git.merged;
  const canMove = isSettled && git.base !== "" && !isBusy(block);

  async function pushBranch() {
    const pushed = await takeStep(id, "push", () => reviewApi.push(id));
    if (pushed) setStep(id, { kind: "push", running: false, pushed });
  }

  const send = unsent.length > 0 && {
    label: `Send ${plural(unsent.length, "comment")}`,
    icon: Send,
    run: () => openDialog(<SendDialog block={block} unsent={unsent} onSent={onChange} />),
  };
  // Only a fetch can tell whether a remote's branch has moved on, and such a base is not mergeable.
  const update = canMove &&
    (git.behind > 0 || (Boolean(git.unmergeable) && !git.baseIsCommit)) && {
      label: `Update from ${git.base}`,
      hint: git.dirty ? "Commits what is not committed first" : undefined,
      icon: ArrowDownToLine,
      run: () => takeStep(id, "update", () => reviewApi.update(id)),
    };
  const merge = canMove &&
    (git.ahead > 0 || git.dirty) && {
      label: "Merge…",
      icon: GitMerge,
      run: () => openDialog(<MergeDialog block={block} git={git} />),
    };
  const commit = (isSettled ? git.dirty : git.operation === "merge" && git.conflicts.length === 0) && {
    label: "Commit…",
    icon: GitCommitHorizontal,
    run: () => openDialog(<CommitDialog block={block} git={git} />),
  };
  // Without a base, nothing tells whether it has commits to push.
  const push = isSettled &&
    git.branch !== "" &&
    !git.no_remote &&
    (git.base ? git.ahead > 0 : git.files > 0 && !git.dirty) && {
      label: block.worktree ? "Push" : `Push ${git.branch}`,
      hint: git.dirty ? "Leaves out what is not committed" : undefined,
      icon: ArrowUpFromLine,
      run: pushBranch,
    };

  let order = [merge, update, commit, push];
  if (git.unmergeable) order = [commit, push, update, merge];
  if (git.would_conflict.length > 0) order = [update, merge, commit, push];
  return [send, ...order].filter((move) => move !== false);
}

function summaryOf({ base, ahead, behind, dirty, merged, operation, would_conflict }: GitStatus): string {
  if (merged || operation) return "";
  const parts = [
    dirty && "uncommitted changes",
    ahead > 0 && `${plural(ahead, "commit")} ahead`,
    behind > 0 && `${behind} behind ${base}`,
    would_conflict.length > 0 && `will conflict in ${plural(would_conflict.length, "file")}`,
  ];
  return parts.filter(Boolean).join(" · ");
}
