import { CircleX, Hourglass, MessageSquareOff, Pause, Unplug } from "lucide-preact";
import type { Block } from "../api/types";
import { carryOn, dismiss, resume } from "../blocks/actions";
import { askToStop } from "../blocks/confirmations";
import { openSettings } from "../blocks/dialogs";
import { FLAGS, hasFailed, holdsMessages, isBusy, statusOf } from "../blocks/status";
import { formatTime, plural } from "../lib/format";
import { plainly } from "../lib/wording";
import { Button } from "../ui/Button";
import { Callout } from "../ui/feedback";

/**
 * What has gone wrong with a block, or holds it up, and what the person can do about it.
 * `brief` leaves out the error, for when the transcript above shows it.
 */
export function Banners({ block, brief }: { block: Block; brief?: boolean }) {
  const interrupted = block.meta[FLAGS.interrupted] === true;
  const errorCode = block.result?.error?.code ?? "";
  const resumeButton = (
    <Button compact variant="primary" onClick={() => resume(block)}>
      Resume
    </Button>
  );
  const dismissButton = (...keys: Parameters<typeof dismiss>[1]) => (
    <Button compact onClick={() => dismiss(block, keys)}>
      Dismiss
    </Button>
  );

  return (
    <>
      {interrupted && (
        <Callout
          tone="violet"
          role="status"
          icon={Unplug}
          title="This session was interrupted"
          actions={
            <>
              {resumeButton}
              {dismissButton("interrupted", "failure")}
            </>
          }
        >
          {block.result?.status === "interrupted"
            ? "The server stopped during a turn. Resume continues it."
            : "The server stopped. The next message picks the conversation up."}
        </Callout>
      )}
      {block.meta[FLAGS.resumeFailed] === true && block.reason?.code !== "reconnecting" && (
        <Callout
          tone="amber"
          role="status"
          icon={MessageSquareOff}
          title="The earlier conversation could not be resumed"
          actions={dismissButton("resumeFailed")}
        >
          The agent no longer has it, so this is a fresh conversation.
        </Callout>
      )}
      {!interrupted && holdsMessages(block) && (
        <Callout
          tone="violet"
          icon={Pause}
          title={`${plural(block.pending, "message")} on hold`}
          actions={resumeButton}
        />
      )}
      {!interrupted && hasFailed(block) && (
        <Callout
          tone="red"
          icon={CircleX}
          title={brief ? "The last turn did not finish" : undefined}
          actions={
            <>
              {block.result?.status === "interrupted" && block.kind === "session" && resumeButton}
              {block.kind === "session" && FAULTS_OF_THE_MODEL.includes(errorCode) && (
                <Button compact title="Sends “Continue.”" onClick={() => carryOn(block)}>
                  Continue
                </Button>
              )}
              {FIXED_IN_SETTINGS.includes(errorCode) && (
                <Button compact onClick={() => openSettings(block)}>
                  Settings
                </Button>
              )}
              {dismissButton("failure")}
            </>
          }
        >
          {brief ? undefined : plainly(block.result?.error?.message ?? "")}
        </Callout>
      )}
      {isBusy(block) && <HoldUp block={block} />}
    </>
  );
}

const FIXED_IN_SETTINGS = ["cwd_missing", "budget"];
/** After these the agent has the prompt, and only needs telling to go on. */
const FAULTS_OF_THE_MODEL = ["model_error", "rate_limited"];

function HoldUp({ block }: { block: Block }) {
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
        code === "stalled" && (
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
