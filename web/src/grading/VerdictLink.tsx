import type { Block } from "../api/types";
import { nameOf } from "../blocks/status";
import { openDialog } from "../state/overlay";
import { lazyDialog } from "../ui/lazy";
import { verdictStatus } from "./verdict";

const TrialDialog = lazyDialog(async () => (await import("./TrialDialog")).TrialDialog);

/** A graded run's verdict, which opens its checks and its patch. */
export function VerdictLink({ block }: { block: Block }) {
  const { verdict = null, checks } = block.result ?? {};
  if (block.state !== "done" || !(verdict || checks)) return null;
  const trials = [{ repeat: 1, block_id: block.id, verdict }];
  return (
    <button
      type="button"
      class="link numeric"
      onClick={() => openDialog(<TrialDialog title={nameOf(block)} trials={trials} />)}
    >
      {verdictStatus(verdict).label}
    </button>
  );
}
