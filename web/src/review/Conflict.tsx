import { TriangleAlert } from "lucide-preact";
import { api } from "../api/client";
import type { Block, GitStatus } from "../api/types";
import { isBusy } from "../blocks/status";
import { plural } from "../lib/format";
import { showView } from "../state/navigation";
import { openDialog } from "../state/overlay";
import { attempt } from "../state/toasts";
import { Button } from "../ui/Button";
import { Callout } from "../ui/feedback";
import { AbortDialog } from "./gitDialogs";

/** The rest of a long list is in the file list. */
const MOST_NAMED = 12;

interface ConflictProps {
  block: Block;
  git: GitStatus;
  onShow(path: string): void;
}

/** A merge or a rebase that has stopped half-way, and the ways out. */
export function Conflict({ block, git, onShow }: ConflictProps) {
  const { conflicts, operation } = git;
  const resolved = conflicts.length === 0;
  // The id makes a second click, or a second tab, send nothing more.
  const ask = () =>
    attempt("ask the agent", api.sendMessage(block.id, { id: `resolve-${block.last_seq}`, text: requestOf(git) }));

  const actions = isBusy(block) ? (
    <Button compact onClick={() => showView(block.id, "chat")}>
      Watch the agent
    </Button>
  ) : (
    <>
      {operation && (
        <Button compact onClick={() => openDialog(<AbortDialog block={block} git={git} />)}>
          Abort…
        </Button>
      )}
      {block.kind === "session" && (
        <Button compact variant={resolved ? undefined : "primary"} onClick={ask}>
          Ask the agent to {resolved ? "finish" : "resolve"}
        </Button>
      )}
    </>
  );
  const title = resolved ? `The ${operation} is not finished` : `Conflicts in ${plural(conflicts.length, "file")}`;
  return (
    <Callout tone={resolved ? "amber" : "red"} role="status" icon={TriangleAlert} title={title} actions={actions}>
      <span class="conflict-files">
        {resolved && "No conflict is left."}
        {conflicts.slice(0, MOST_NAMED).map((path) => (
          <button key={path} type="button" class="file-link" onClick={() => onShow(path)}>
            {path}
          </button>
        ))}
        {conflicts.length > MOST_NAMED && `and ${conflicts.length - MOST_NAMED} more`}
      </span>
    </Callout>
  );
}

function requestOf({ conflicts, operation }: GitStatus): string {
  if (conflicts.length === 0) return `A git ${operation} has stopped half-way, and no conflict is left. Finish it.`;
  const paragraphs = [
    `A git ${operation ?? "command"} has stopped at conflicts in these files. Paths are from the top of the repository.`,
    conflicts.map((path) => `- ${path}`).join("\n"),
    "Resolve each so that the intent of both sides is kept, and leave no conflict markers.",
    operation ? `Then stage them, and finish the ${operation}.` : "Then stage them.",
  ];
  return paragraphs.join("\n\n");
}
