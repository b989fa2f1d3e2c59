import { Activity, Bot, type LucideIcon, SquareTerminal, Timer } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { api } from "../api/client";
import type { BackgroundTask } from "../api/types";
import { useAction, usePolling, useResource } from "../lib/hooks";
import { withoutColours } from "../lib/wording";
import { useBlock } from "../state/blocks";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Loaded, Problem, type Tone } from "../ui/feedback";
import { isUnfinished } from "./work";

const ICONS: Record<BackgroundTask["kind"], LucideIcon> = {
  command: SquareTerminal,
  agent: Bot,
  timer: Timer,
  other: Activity,
};

const STATUSES: Record<BackgroundTask["status"], [label: string, tone: Tone]> = {
  running: ["Running", "blue"],
  pending: ["Pending", "blue"],
  completed: ["Done", "green"],
  failed: ["Failed", "red"],
  stopped: ["Stopped", "grey"],
  lost: ["Ended with the agent", "violet"],
};

/** Some tasks end only when the model has been told to end them, which takes a turn. */
const STOPPING = ["Stopping", "amber"] as const;

const POLL_MS = 1000;

/** A block's background tasks and timers, newest first. */
export function TasksDialog({ blockId }: { blockId: string }) {
  const tasks = useBlock(blockId)?.tasks?.toReversed() ?? [];
  const [shown, setShown] = useState(tasks.find(({ status }) => status === "running")?.id);
  return (
    <Dialog title="Background tasks" wide>
      <ul class="card list tasks">
        {tasks.map((task) => (
          <TaskRow
            key={task.id}
            blockId={blockId}
            task={task}
            open={task.id === shown}
            onToggle={() => setShown(task.id === shown ? undefined : task.id)}
          />
        ))}
      </ul>
    </Dialog>
  );
}

interface TaskProps {
  blockId: string;
  task: BackgroundTask;
}

function TaskRow({ blockId, task, open, onToggle }: TaskProps & { open: boolean; onToggle(): void }) {
  const { busy, error, run } = useAction();
  const Icon = ICONS[task.kind];
  const [label, tone] = busy && isUnfinished(task) ? STOPPING : STATUSES[task.status];
  return (
    <li>
      <div class="list-row">
        <Icon class="muted" />
        <span class="grow truncate" title={task.description}>
          {task.description}
        </span>
        <span class="tag" data-tone={tone}>
          {task.exit_code ? `${label}, exit ${task.exit_code}` : label}
        </span>
        {task.kind !== "timer" && (
          <Button compact variant="quiet" aria-expanded={open} onClick={onToggle}>
            Output
          </Button>
        )}
        {isUnfinished(task) && (
          <Button compact disabled={busy} onClick={() => run(() => api.stopTask(blockId, task.id))}>
            Stop
          </Button>
        )}
      </div>
      {error && <Problem>{error}</Problem>}
      {open && <Output blockId={blockId} task={task} />}
    </li>
  );
}

function Output({ blockId, task }: TaskProps) {
  const printed = useResource(() => api.taskOutput(blockId, task.id), [blockId, task.id, task.status]);
  usePolling(printed, POLL_MS, isUnfinished(task));
  return (
    <Loaded resource={printed}>
      {({ output, truncated }) => (
        <Tail text={`${truncated ? "… Earlier output is left out.\n" : ""}${output || "No output."}`} />
      )}
    </Loaded>
  );
}

/** Keeps the end of a growing text in view, until the reader scrolls away from it. */
function Tail({ text }: { text: string }) {
  const box = useRef<HTMLPreElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (text && following.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [text]);
  return (
    <pre
      ref={box}
      class="task-output"
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        following.current = scrollHeight - scrollTop - clientHeight < 4;
      }}
    >
      {withoutColours(text)}
    </pre>
  );
}
