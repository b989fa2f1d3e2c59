import { Activity, ChevronRight, Timer } from "lucide-preact";
import type { Block } from "../api/types";
import { openDialog } from "../state/overlay";
import { lazyDialog } from "../ui/lazy";
import { countTasks, isUnfinished } from "./work";

const TasksDialog = lazyDialog(async () => (await import("./TasksDialog")).TasksDialog);

export const openTasks = (block: Block) => openDialog(<TasksDialog blockId={block.id} />);

/** One line about the background tasks and timers that are unfinished, which opens the list of all. */
export function TaskStrip({ block }: { block: Block }) {
  const tasks = block.tasks?.filter(isUnfinished) ?? [];
  if (tasks.length === 0) return null;
  return (
    <button type="button" class="work-strip" onClick={() => openTasks(block)}>
      {tasks.every(({ kind }) => kind === "timer") ? <Timer /> : <Activity />}
      <span>{countTasks(tasks)}</span>
      <span class="grow truncate">{tasks.map(({ description }) => description).join(" · ")}</span>
      <ChevronRight class="fold-arrow" />
    </button>
  );
}
