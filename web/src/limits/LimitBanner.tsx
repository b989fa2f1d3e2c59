import { Gauge } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { Block } from "../api/types";
import { AgentField } from "../blocks/AgentFields";
import { dismiss, resume, update } from "../blocks/actions";
import { FLAGS, isBusy, nameOf } from "../blocks/status";
import { formatTime } from "../lib/format";
import { useResource } from "../lib/hooks";
import { remember } from "../state/blocks";
import { tickingNow } from "../state/clock";
import { openDialog } from "../state/overlay";
import { agents } from "../state/server";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Callout } from "../ui/feedback";
import { resetOf } from "./windows";

type Props = { block: Block };

/** Says that a usage limit has stopped a session, and offers the ways on. */
export function LimitBanner({ block }: Props) {
  const reset = resetOf(block, tickingNow());
  const isTop = !block.parent_id;
  if (block.limited === "waiting")
    return (
      <Callout
        tone="amber"
        role="status"
        icon={Gauge}
        title={reset ? `Goes on by itself at ${formatTime(reset)}` : "Goes on by itself shortly"}
        actions={
          <>
            <Button compact onClick={() => resume(block)}>
              Try now
            </Button>
            <Move block={block} />
            {isTop && (
              <Button compact onClick={() => update(block, { continue_after_limit: false })}>
                Wait for me
              </Button>
            )}
          </>
        }
      >
        {block.reason?.message}.
      </Callout>
    );

  const canDismiss = block.pending === 0 && !isBusy(block);
  if (canDismiss && block.meta[FLAGS.failureDismissed]) return null;
  const gaveUp = block.limited === "gave_up";
  const canWait = Boolean(reset) && isTop && !gaveUp;
  return (
    <Callout
      tone={gaveUp ? "red" : "amber"}
      role="status"
      icon={Gauge}
      title={reset ? `Stopped by a usage limit until ${formatTime(reset)}` : "Stopped by a usage limit"}
      actions={
        <>
          {canWait && (
            <Button compact variant="primary" onClick={() => update(block, { continue_after_limit: true })}>
              Continue at the reset
            </Button>
          )}
          <Button compact variant={canWait ? undefined : "primary"} onClick={() => resume(block)}>
            {reset ? "Try now" : "Continue"}
          </Button>
          <Move block={block} />
          {canDismiss && (
            <Button compact onClick={() => dismiss(block, ["failure"])}>
              Dismiss
            </Button>
          )}
        </>
      }
    >
      {gaveUp ? `${block.reason?.message}.` : "Nothing is lost. Its work waits for you to continue it."}
    </Callout>
  );
}

function Move({ block }: Props) {
  const hasOthers = block.worker || agents.value?.some(({ name, available }) => available && name !== block.agent);
  return hasOthers ? (
    <Button compact onClick={() => openDialog(<MoveDialog block={block} />)}>
      Move…
    </Button>
  ) : null;
}

function MoveDialog({ block }: Props) {
  const known = useResource(() => api.agents(block.worker || undefined), [block.worker]).data?.agents ?? [];
  const driver = known.find(({ name }) => name === block.agent)?.driver;
  const others = known.filter(({ name, available }) => available && name !== block.agent);
  const [chosen, choose] = useState<string>();
  const to = others.find((other) => (chosen ? other.name === chosen : other.driver === driver)) ?? others[0];
  const hint =
    to?.driver === driver
      ? "It gets the whole conversation, and goes on at once."
      : "It gets a shortened record of the conversation, and goes on at once with its own default model.";
  return (
    <FormDialog
      title={`Move ${nameOf(block)}`}
      submitLabel="Move and continue"
      unready={!to}
      onSubmit={() => remember(api.move(block.id, to?.name ?? ""))}
    >
      <AgentField agents={others} hint={to && hint} value={to?.name ?? ""} onChange={choose} />
    </FormDialog>
  );
}
