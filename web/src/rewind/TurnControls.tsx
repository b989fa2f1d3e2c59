import { Ellipsis, FileDiff, GitBranch, History } from "lucide-preact";
import { useContext } from "preact/hooks";
import type { Turn } from "../api/types";
import { openFork } from "../blocks/dialogs";
import { plural } from "../lib/format";
import { blocks } from "../state/blocks";
import { showView } from "../state/navigation";
import { openDialog } from "../state/overlay";
import { ChangeCount } from "../text/DiffView";
import { ViewContext } from "../transcript/Fold";
import { Button, IconButton } from "../ui/Button";
import { lazyDialog } from "../ui/lazy";
import { Menu, type MenuItem } from "../ui/Menu";

const RewindDialog = lazyDialog(async () => (await import("./RewindDialog")).RewindDialog);

export const openRewind = (blockId: string, turn: Turn) => openDialog(<RewindDialog blockId={blockId} turn={turn} />);

type Props = { turn: Turn };

/** Stands beside a turn's prompt. A turn from a terminal has no last line, so there it is the whole menu. */
export function PromptControl({ turn }: Props) {
  const { blockId } = useContext(ViewContext);
  if (turn.status === "running") return null;
  const rewind = !turn.rewound && (
    <IconButton
      compact
      icon={History}
      label={`Rewind to before turn ${turn.n}`}
      onClick={() => openRewind(blockId, turn)}
    />
  );
  return <span class="prompt-control">{turn.status === "imported" ? <TurnMenu turn={turn} /> : rewind}</span>;
}

/** Opens a turn's diff. It says what became of the files, where that is not what became of the turn. */
export function TurnChanges({ turn: { n, changes, rewound, files_rewound = false } }: Props) {
  const { blockId } = useContext(ViewContext);
  if (!changes?.files) return null;
  return (
    <Button
      compact
      variant="quiet"
      class="turn-changes"
      title={`Show what turn ${n} changed`}
      onClick={() => showView(blockId, "changes", n)}
    >
      {plural(changes.files, "file")} <ChangeCount {...changes} />
      {files_rewound !== rewound && (rewound ? " kept" : " rewound")}
    </Button>
  );
}

export function TurnMenu({ turn }: Props) {
  const { blockId } = useContext(ViewContext);
  function items(): MenuItem[] {
    const block = blocks.peek().get(blockId);
    const all: (MenuItem | false | undefined)[] = [
      Boolean(turn.changes?.files) && {
        label: "Show what it changed",
        icon: FileDiff,
        run: () => showView(blockId, "changes", turn.n),
      },
      // A dropped turn may have left its files.
      (!turn.rewound || (Boolean(turn.changes?.files) && !turn.files_rewound)) && {
        label: "Rewind to before it…",
        icon: History,
        run: () => openRewind(blockId, turn),
      },
      block && { label: "Fork after it…", icon: GitBranch, run: () => openFork(block, turn) },
    ];
    return all.filter((item) => item !== false && item !== undefined);
  }
  return <Menu compact icon={Ellipsis} label={`Turn ${turn.n}`} items={items} />;
}
