import { ChevronRight, GitFork } from "lucide-preact";
import type { Block } from "../api/types";
import { StatusMark } from "../blocks/StatusMark";
import { isCut, isFlagged, nameOf, statusOf } from "../blocks/status";
import { Resume } from "../requests/Banners";
import { descendantsOf } from "../state/blocks";
import { showView } from "../state/navigation";
import { Elapsed } from "../ui/feedback";
import { describeRest, groupSubagents } from "./tree";

const MOST_NAMED = 3;

/** One line about a block's subagents, which opens their tree. */
export function SubagentStrip({ lead }: { lead: Block }) {
  const subagents = descendantsOf(lead.id);
  if (subagents.length === 0) return null;

  const groups = groupSubagents(subagents);
  const { running } = groups;
  // One that needs the person must not be hidden in the overflow.
  const named = running.toSorted((a, b) => Number(b.attention) - Number(a.attention)).slice(0, MOST_NAMED);
  return (
    <div class="row subagent-line">
      <button type="button" class="subagent-strip" onClick={() => showView(lead.id, "subagents")}>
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
        <span class="subagent-counts numeric">{describeRest(groups)}</span>
        <ChevronRight />
      </button>
      {/* While the lead has its banner, Resume is there. */}
      {!isFlagged(lead) && subagents.some(isCut) && <Resume block={lead} />}
    </div>
  );
}
