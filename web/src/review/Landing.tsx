import { GitMerge, Send, TriangleAlert } from "lucide-preact";
import { api } from "../api/client";
import type { Block, Comment, GitStatus } from "../api/types";
import { openDelete } from "../blocks/confirmations";
import { isBusy } from "../blocks/status";
import { plural } from "../lib/format";
import { openDialog } from "../state/overlay";
import { attempt } from "../state/toasts";
import { Button } from "../ui/Button";
import { Callout } from "../ui/feedback";
import { SendDialog } from "./SendDialog";

/** The rest of a long list of conflicts is in the file list. */
const MOST_CONFLICTS = 12;

interface LandingProps {
  block: Block;
  git: GitStatus;
  comments: Comment[];
  /** Something has been done to the working tree or the comments. */
  onChange(): void;
  onShow(path: string): void;
}

/** The foot of the review: how the branch stands, and the next steps. */
export function Landing(props: LandingProps) {
  const { block, git, comments, onChange } = props;
  const unsent = block.kind === "session" ? comments.filter(({ sent }) => !sent) : [];
  const standing = standingOf(git);
  return (
    <section class="landing" aria-label="Branch">
      {git.conflicts.length > 0 && <Conflict {...props} />}
      {git.merged && <Merged {...props} />}
      {(standing || unsent.length > 0) && (
        <div class="row wrap">
          <span class="standing small muted">{standing}</span>
          {unsent.length > 0 && (
            <Button
              compact
              variant="primary"
              icon={Send}
              onClick={() => openDialog(<SendDialog block={block} unsent={unsent} onSent={onChange} />)}
            >
              Send {plural(unsent.length, "comment")}
            </Button>
          )}
        </div>
      )}
    </section>
  );
}

function standingOf({ base, ahead, behind, dirty, merged, operation, would_conflict }: GitStatus): string {
  if (merged || operation) return "";
  const parts = [
    dirty && "uncommitted changes",
    ahead > 0 && `${plural(ahead, "commit")} ahead`,
    behind > 0 && `${behind} behind ${base}`,
    would_conflict.length > 0 && `will conflict in ${plural(would_conflict.length, "file")}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

function Conflict({ block, git: { conflicts, operation }, onShow }: LandingProps) {
  const text = [
    `A git ${operation ?? "command"} has stopped at conflicts in these files:`,
    conflicts.map((path) => `- ${path}`).join("\n"),
    "Resolve each so that the intent of both sides is kept, and leave no conflict markers.",
    operation && `Then stage them and finish the ${operation}.`,
  ];
  // The id makes a second click, or a second tab, send nothing more.
  const message = { id: `resolve-${block.last_seq}`, text: text.filter(Boolean).join("\n\n") };
  const actions = block.kind === "session" && (
    <Button
      compact
      variant="primary"
      disabled={isBusy(block)}
      onClick={() => attempt("ask the agent", api.sendMessage(block.id, message))}
    >
      Ask the agent to resolve
    </Button>
  );
  return (
    <Callout
      tone="red"
      role="status"
      icon={TriangleAlert}
      title={`Conflicts in ${plural(conflicts.length, "file")}`}
      actions={actions}
    >
      <span class="conflict-files">
        {conflicts.slice(0, MOST_CONFLICTS).map((path) => (
          <button key={path} type="button" class="file-link" onClick={() => onShow(path)}>
            {path}
          </button>
        ))}
        {conflicts.length > MOST_CONFLICTS && `and ${conflicts.length - MOST_CONFLICTS} more`}
      </span>
    </Callout>
  );
}

function Merged({ block, git }: LandingProps) {
  const remove = (
    <Button compact onClick={() => openDelete(block)}>
      Delete the block…
    </Button>
  );
  return <Callout tone="violet" role="status" icon={GitMerge} title={`Merged into ${git.base}`} actions={remove} />;
}
