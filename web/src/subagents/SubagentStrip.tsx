import { ChevronRight, GitFork } from "lucide-preact";
import { StatusMark } from "../blocks/StatusMark";
import { nameOf, statusOf } from "../blocks/status";
import { descendantsOf } from "../state/blocks";
import { showView } from "../state/navigation";
import { Elapsed } from "../ui/feedback";
import { groupSubagents } from "./tree";

const MOST_NAMED = 3;

/** One line about a block's subagents, which opens their tree. */
export function SubagentStrip({ leadId }: { leadId: string }) {
  const subagents = descendantsOf(leadId);
  if (subagents.length === 0) return null;

  const { running, waiting, finished } = groupSubagents(subagents);
  // One that needs the person must not be hidden in the overflow.
  const named = running.toSorted((a, b) => Number(b.attention) - Number(a.attention)).slice(0, MOST_NAMED);
  const counts = [waiting.length > 0 && `${waiting.length} waiting`, finished.length > 0 && `${finished.length} idle`];
  return (
    <button type="button" class="subagent-strip" onClick={() => showView(leadId, "subagents")}>
      <GitFork />
      <span class={named.length > 0 ? "visually-hidden" : undefined}>Subagents</span>
      {named.map((block) => (
        <span key={block.id} class="subagent-chip">
          <StatusMark status={statusOf(block)} terse />
          <span class="truncate">{nameOf(block)}</span>
          {block.busy_since && <Elapsed from={block.busy_since} />}
        </span>
      ))}
      {running.length > named.length && <span>+{running.length - named.length}</span>}
      <span class="subagent-counts numeric">{counts.filter(Boolean).join(" · ")}</span>
      <ChevronRight />
    </button>
  );
}
