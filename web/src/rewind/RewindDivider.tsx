import { ChevronRight } from "lucide-preact";
import { useContext } from "preact/hooks";
import type { BlockEvent } from "../api/types";
import { formatTime } from "../lib/format";
import { useAction } from "../lib/hooks";
import { attempt } from "../state/toasts";
import { ViewContext } from "../transcript/Fold";
import type { EventRow } from "../transcript/rows";
import { Button } from "../ui/Button";
import { rewindApi } from "./api";

function describe({ rewind }: BlockEvent): string {
  if (!rewind || rewind.undoes) return "Rewind undone";
  const what = !rewind.conversation ? "Files rewound" : rewind.files ? "Rewound" : "Conversation rewound";
  return `${what} to before turn ${rewind.before_turn}`;
}

/** Marks a rewind or its undoing. The turns that a rewind dropped are folded under it. */
export function RewindDivider({ event, stretch, undoable }: EventRow) {
  const { blockId, toggleStretch } = useContext(ViewContext);
  const { run } = useAction();
  const label = `${describe(event)} · ${formatTime(event.time)}`;
  return (
    <div class="divider rewind-divider" data-outcome={event.outcome}>
      {stretch ? (
        <button
          type="button"
          class="row"
          title={stretch.folded ? "Show the dropped turns" : "Hide the dropped turns"}
          aria-expanded={!stretch.folded}
          onClick={() => toggleStretch(stretch)}
        >
          <ChevronRight class="fold-arrow" />
          {label}
        </button>
      ) : (
        label
      )}
      {undoable && (
        <Button compact onClick={() => run(() => attempt("undo the rewind", rewindApi.undo(blockId)))}>
          Undo
        </Button>
      )}
    </div>
  );
}
