import { Wrench } from "lucide-preact";
import { useContext } from "preact/hooks";
import { firstLine } from "../lib/format";
import { withoutColours } from "../lib/wording";
import { blocks } from "../state/blocks";
import { LongText } from "../text/LongText";
import { Fold, ViewContext } from "./Fold";
import type { EventRow } from "./rows";

const LIVE_LINES = 8;

/** A set-up's command and output: folded, with its last lines in view for as long as it runs. */
export function SetupRow({ event, printed = "", latest }: EventRow) {
  const { blockId, unfolded } = useContext(ViewContext);
  const running = latest && blocks.value.get(blockId)?.reason?.code === "setting_up";
  const tail = withoutColours(printed.split("\n").slice(1).slice(-LIVE_LINES).join("\n"));
  const summary = (
    <>
      <Wrench />
      <span class="line-name">Set-up</span>
      <span class="truncate">{firstLine(printed).replace(/^\$ /, "")}</span>
    </>
  );
  return (
    <>
      <Fold id={event.seq} summary={summary}>
        {() => <LongText as="output" text={printed} />}
      </Fold>
      {running && tail && !unfolded.value.has(event.seq) && <pre class="fold-body setup-tail">{tail}</pre>}
    </>
  );
}
