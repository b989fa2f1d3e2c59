import { MessageSquare } from "lucide-preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { api } from "../api/client";
import type { Block } from "../api/types";
import { FLAGS, isBusy, isUnread, statusOf } from "../blocks/status";
import { Composer } from "../composer/Composer";
import { Queue } from "../composer/Queue";
import { LimitWarning } from "../limits/Meters";
import { Banners } from "../requests/Banners";
import { Requests } from "../requests/RequestCard";
import { remember } from "../state/blocks";
import { pageVisible } from "../state/display";
import type { Pane } from "../state/routes";
import { capabilitiesOf, shortPath } from "../state/server";
import { SubagentStrip } from "../subagents/SubagentStrip";
import { patternOf } from "../text/find";
import { useLog } from "../transcript/leases";
import { Transcript, type TranscriptHandle } from "../transcript/Transcript";
import { Empty } from "../ui/feedback";
import { Checklist } from "../work/Checklist";
import { TaskStrip } from "../work/TaskStrip";

export function Conversation({ block, pane: { seq, query = "" } }: { block: Block; pane: Pane }) {
  const log = useLog(block.id, seq);
  const target = useMemo(() => (seq === undefined ? undefined : { seq, sought: patternOf(query) }), [seq, query]);
  const transcript = useRef<TranscriptHandle>(null);
  useMarkRead(block);
  useTerminalTurns(block);

  const empty = (
    <Empty icon={MessageSquare} title={isBusy(block) ? "Starting" : "Ready when you are"}>
      {block.agent} will work in <code>{shortPath(block.cwd)}</code>
    </Empty>
  );
  return (
    <>
      <Transcript
        handle={transcript}
        log={log}
        blockId={block.id}
        cwd={block.cwd}
        working={statusOf(block).name === "working"}
        target={target}
        empty={empty}
      />
      <div class="dock column">
        <div class="dock-notices">
          <Banners block={block} place="pane" />
          <Requests block={block} />
          <Queue block={block} />
        </div>
        <Checklist todos={block.todos} />
        <TaskStrip block={block} />
        <SubagentStrip lead={block} />
        {block.kind === "session" && <LimitWarning block={block} />}
        {block.kind === "session" && <Composer block={block} onSend={() => transcript.current?.jumpToLatest()} />}
      </div>
    </>
  );
}

// The mark is kept on the server, so that it is the same on every device.
function useMarkRead(block: Block): void {
  const { id, last_seq: seq } = block;
  const due = isUnread(block) && pageVisible.value;
  useEffect(() => {
    if (due) remember(api.updateMeta(id, { [FLAGS.seen]: seq })).catch(() => undefined);
  }, [due, id, seq]);
}

/** Brings in the turns that the person added in a terminal, when they come back. */
function useTerminalTurns({ id, agent, kind }: Block): void {
  const possible = kind === "session" && capabilitiesOf(agent)?.import === true;
  useEffect(() => {
    if (!possible) return undefined;
    // Nobody asked for it, so a failure is not reported.
    const sync = () => void remember(api.sync(id)).catch(() => undefined);
    sync();
    addEventListener("focus", sync);
    return () => removeEventListener("focus", sync);
  }, [id, possible]);
}
