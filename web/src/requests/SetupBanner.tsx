import { CircleX } from "lucide-preact";
import { api } from "../api/client";
import type { Block } from "../api/types";
import { resume } from "../blocks/actions";
import { withoutColours } from "../lib/wording";
import { remember } from "../state/blocks";
import { attempt } from "../state/toasts";
import { Button } from "../ui/Button";
import { Callout } from "../ui/feedback";

/** For a session whose messages are held behind a set-up that failed. In a pane the transcript has the cause. */
export function SetupBanner({ block, brief }: { block: Block; brief: boolean }) {
  const waiting = block.pending === 1 ? "Your message waits" : "Your messages wait";
  return (
    <Callout
      tone="red"
      role="status"
      icon={CircleX}
      title={`${waiting} for the set-up`}
      actions={
        <>
          <Button compact variant="primary" onClick={() => resume(block)}>
            Try again
          </Button>
          <Button compact onClick={() => attempt("skip the set-up", remember(api.skipSetup(block.id)))}>
            Go on without it
          </Button>
        </>
      }
    >
      {brief ? undefined : withoutColours(block.reason?.message ?? "")}
    </Callout>
  );
}
