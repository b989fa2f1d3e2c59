import { CircleX, Hourglass, MessageSquareOff, Pause, Unplug } from "lucide-preact";
import { api } from "../api/client";
import type { Block } from "../api/types";
import { carryOn, dismiss, resume } from "../blocks/actions";
import { askToStop } from "../blocks/confirmations";
import { openSettings } from "../blocks/dialogs";
import {
  cutTasksOf,
  FLAGS,
  hasCutSubagents,
  hasFailed,
  holdsMessages,
  isBusy,
  isFlagged,
  isInterrupted,
  isLimited,
  statusOf,
} from "../blocks/status";
import { formatTime, plural } from "../lib/format";
import { useResource } from "../lib/hooks";
import { plainly } from "../lib/wording";
import { LimitBanner } from "../limits/LimitBanner";
import { openAddWorker } from "../pages/workers/invitations";
import { dialog } from "../state/overlay";
import { Button } from "../ui/Button";
import { Callout } from "../ui/feedback";
import { nameTasks } from "../work/work";
import { SetupBanner } from "./SetupBanner";

type Props = { block: Block };

/** The field that cures each of these failures. */
const FIXED_IN_SETTINGS: Record<string, string> = { cwd_missing: "Directory", budget: "Cost cap (USD)" };
/** After these the agent has the prompt, and only needs telling to go on. */
const WORTH_CONTINUING = ["model_error", "rate_limited", "crashed", "stalled"];

/**
 * What has gone wrong with a block, or holds it up, and what the person can do about it.
 * In a pane the transcript has the error. The inbox leaves out an interruption that cost nothing.
 */
export function Banners({ block, place }: Props & { place: "pane" | "inbox" }) {
  if (block.reason?.code === "setup_failed") return <SetupBanner block={block} brief={place === "pane"} />;
  const interrupted = place === "pane" ? isFlagged(block) : isInterrupted(block);
  const toldAlready = isLimited(block) || (interrupted && block.result?.status === "interrupted");
  return (
    <>
      {interrupted && <Interruption block={block} />}
      {block.meta[FLAGS.resumeFailed] === true && block.reason?.code !== "reconnecting" && (
        <Callout
          tone="amber"
          role="status"
          icon={MessageSquareOff}
          title="The earlier conversation could not be resumed"
          actions={<Dismiss block={block} what={["resumeFailed"]} />}
        >
          The agent no longer has it, so this is a fresh conversation.
        </Callout>
      )}
      {isLimited(block) && <LimitBanner block={block} />}
      {!interrupted && !isLimited(block) && holdsMessages(block) && (
        <Callout
          tone="violet"
          icon={Pause}
          title={`${plural(block.pending, "message")} on hold`}
          actions={<Resume block={block} />}
        />
      )}
      {!toldAlready && hasFailed(block) && <Failure block={block} brief={place === "pane"} />}
      {isBusy(block) && !isLimited(block) && <HoldUp block={block} />}
    </>
  );
}

function Dismiss({ block, what }: Props & { what: Parameters<typeof dismiss>[1] }) {
  return (
    <Button compact onClick={() => dismiss(block, what)}>
      Dismiss
    </Button>
  );
}

function useWorkerRemoved({ worker }: Block): boolean {
  const known = useResource(() => (worker ? api.workers() : undefined), [worker, worker && dialog.value]).data?.workers;
  return known !== undefined && !known.some(({ name }) => name === worker);
}

/** Resume or, if the block's worker has been removed, the step that must come first. */
export function Resume({ block }: Props) {
  const { worker } = block;
  return useWorkerRemoved(block) ? (
    <Button compact variant="primary" onClick={() => openAddWorker(worker)}>
      Add {worker} again
    </Button>
  ) : (
    <Button compact variant="primary" onClick={() => resume(block)}>
      Resume
    </Button>
  );
}

function Interruption({ block }: Props) {
  const cutTurn = block.result?.status === "interrupted" ? block.result : undefined;
  const cause = block.worker ? "The server or its worker stopped." : "The server stopped.";
  const sequel = hasCutSubagents(block)
    ? "Resume continues its subagents."
    : "The next message picks the conversation up.";
  const account = useWorkerRemoved(block) ? `Its worker, ${block.worker}, was removed.` : `${cause} ${sequel}`;
  const tasks = cutTasksOf(block);
  return (
    <Callout
      tone="violet"
      role="status"
      icon={Unplug}
      title="This session was interrupted"
      actions={
        <>
          <Resume block={block} />
          {/* An earlier failure is news of its own. */}
          <Dismiss block={block} what={cutTurn ? ["interrupted", "failure"] : ["interrupted"]} />
        </>
      }
    >
      {cutTurn?.error?.message ?? account}
      {tasks.length > 0 && <p>It lost {nameTasks(tasks)}.</p>}
    </Callout>
  );
}

function Failure({ block, brief }: Props & { brief: boolean }) {
  const { code = "", message = "" } = block.result?.error ?? {};
  const isSession = block.kind === "session";
  return (
    <Callout
      tone="red"
      icon={CircleX}
      title={brief ? "The last turn did not finish" : undefined}
      actions={
        <>
          {isSession && block.result?.status === "interrupted" && <Resume block={block} />}
          {isSession && WORTH_CONTINUING.includes(code) && (
            <Button compact title="Sends “Continue.”" onClick={() => carryOn(block)}>
              Continue
            </Button>
          )}
          {isSession && FIXED_IN_SETTINGS[code] && (
            <Button compact onClick={() => openSettings(block, FIXED_IN_SETTINGS[code])}>
              Settings
            </Button>
          )}
          <Dismiss block={block} what={["failure"]} />
        </>
      }
    >
      {brief ? undefined : plainly(message)}
    </Callout>
  );
}

function HoldUp({ block }: Props) {
  if (!block.reason) return null;
  const { message, until, code } = block.reason;
  const { label, tone } = statusOf(block);
  return (
    <Callout
      tone={tone}
      role="status"
      icon={Hourglass}
      title={until ? `${label} until ${formatTime(until)}` : label}
      actions={
        (code === "stalled" || code === "setting_up") && (
          <Button compact onClick={() => askToStop(block)}>
            Stop
          </Button>
        )
      }
    >
      {plainly(message)}
    </Callout>
  );
}
