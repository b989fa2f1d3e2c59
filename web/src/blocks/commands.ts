import {
  Activity,
  Archive,
  ArchiveRestore,
  CircleSlash,
  CircleStop,
  Download,
  FileDiff,
  GitBranch,
  GitFork,
  Pencil,
  ScrollText,
  Settings2,
  SquareTerminal,
  Trash2,
} from "lucide-preact";
import type { Block } from "../api/types";
import { childrenByParent, descendantsOf } from "../state/blocks";
import { activePane, showView } from "../state/navigation";
import { toggleVerbose, verbose } from "../state/preferences";
import type { PaneView } from "../state/routes";
import { capabilitiesOf } from "../state/server";
import type { MenuItem } from "../ui/Menu";
import { openTasks } from "../work/TaskStrip";
import { waitsForTask } from "../work/work";
import { archive, cancelTurn, exportBlock, PERMISSION_MODES, update } from "./actions";
import { askToStop, openDelete } from "./confirmations";
import { openFork, openRename, openSettings, openTerminal } from "./dialogs";
import { isBusy, isInTurn } from "./status";

export function toggleView(block: Block, view: PaneView): void {
  const pane = activePane.value;
  showView(block.id, pane?.id === block.id && pane.view === view ? "chat" : view);
}

/** The permission modes that a block's agent can enforce. */
export function permissionItems(block: Block): MenuItem[] {
  return (capabilitiesOf(block.agent)?.permission_modes ?? []).map((mode) => ({
    ...PERMISSION_MODES[mode],
    checked: mode === block.permission_mode,
    run: () => update(block, { permission_mode: mode }),
  }));
}

/** Cancel, for a session that is in a turn, or that waits for nothing but background tasks. */
export function cancelItem(block: Block): MenuItem | undefined {
  const item = { icon: CircleSlash, keys: "mod+.", run: () => cancelTurn(block) };
  if (isInTurn(block)) return { ...item, label: "Cancel the turn" };
  const onlyTasks = waitsForTask(block) && !descendantsOf(block.id).some(isBusy);
  return onlyTasks ? { ...item, label: "Cancel the background tasks" } : undefined;
}

/** Everything that can be done to a block now, for its menu, the palette and the shortcuts. */
export function blockCommands(block: Block): MenuItem[] {
  const isSession = block.kind === "session";
  const hasProcess = isBusy(block) || block.limited === "waiting" || Boolean(block.meta["session:active_pid"]);
  const inTerminal =
    isSession && Boolean(block.meta["agent:sessionid"]) && capabilitiesOf(block.agent)?.import === true;
  const commands: (MenuItem | false)[] = [
    { label: "Changes", icon: FileDiff, keys: "d", run: () => toggleView(block, "changes") },
    childrenByParent.value.has(block.id) && {
      label: "Subagents",
      icon: GitFork,
      keys: "t",
      run: () => toggleView(block, "subagents"),
    },
    Boolean(block.tasks?.length) && { label: "Background tasks…", icon: Activity, run: () => openTasks(block) },
    { label: "Show stderr and raw lines", icon: ScrollText, checked: verbose.value, run: toggleVerbose },
    { label: "Rename…", icon: Pencil, keys: "r", divided: true, run: () => openRename(block) },
    isSession && { label: "Settings…", icon: Settings2, run: () => openSettings(block) },
    { label: "Fork…", icon: GitBranch, keys: "f", run: () => openFork(block) },
    inTerminal && { label: "Continue in a terminal…", icon: SquareTerminal, run: () => openTerminal(block) },
    { label: "Export as Markdown", icon: Download, run: () => exportBlock(block, "markdown") },
    { label: "Export as JSONL", icon: Download, run: () => exportBlock(block, "jsonl") },
    block.archived
      ? { label: "Unarchive", icon: ArchiveRestore, divided: true, run: () => update(block, { archived: false }) }
      : { label: "Archive", icon: Archive, divided: true, run: () => archive(block) },
    (isSession && cancelItem(block)) ?? false,
    hasProcess && { label: "Stop the agent", icon: CircleStop, run: () => askToStop(block) },
    { label: "Delete…", icon: Trash2, danger: true, run: () => openDelete(block) },
  ];
  return commands.filter((command) => command !== false);
}
