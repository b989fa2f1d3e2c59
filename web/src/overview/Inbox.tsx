import { computed } from "@preact/signals";
import { CircleCheck, Play } from "lucide-preact";
import { memo } from "preact/compat";
import type { Block } from "../api/types";
import { dismiss, resume } from "../blocks/actions";
import { BlockTime } from "../blocks/StatusMark";
import { hasFailed, holdsMessages, isInterrupted, isLimited, nameOf } from "../blocks/status";
import { baseName } from "../lib/format";
import { Banners } from "../requests/Banners";
import { Requests } from "../requests/RequestCard";
import { useBlock } from "../state/blocks";
import { inbox } from "../state/inbox";
import { blockHref } from "../state/routes";
import { useVisit } from "../state/visits";
import { Button } from "../ui/Button";
import { Ago } from "../ui/feedback";
import { Section, ShowMore } from "../ui/Page";

const PAGE = 20;

/** The interrupted blocks, less those that the resume of their lead will reach. */
export const resumable = computed(() => {
  const cut = inbox.value.filter((block) => isInterrupted(block) || (holdsMessages(block) && !isLimited(block)));
  return cut.filter((block) => !cut.some((lead) => lead.id === block.parent_id));
});

export const resumeAll = () => Promise.all(resumable.value.map(resume));

// One at a time, since a script can leave hundreds.
async function dismissFailures(failed: Block[]): Promise<void> {
  for (const block of failed) if (!(await dismiss(block, ["failure"]))) return;
}

export function Inbox() {
  const [limit, setLimit] = useVisit("inbox", PAGE);
  const waiting = inbox.value;
  if (waiting.length === 0)
    return (
      <p class="all-clear row muted" data-tone="green">
        <CircleCheck class="toned" /> Nothing needs you.
      </p>
    );

  const failed = waiting.filter((block) => hasFailed(block) && !isInterrupted(block) && !isLimited(block));
  const actions = (
    <>
      {failed.length > 1 && (
        <Button compact onClick={() => dismissFailures(failed)}>
          Dismiss {failed.length} failures
        </Button>
      )}
      {resumable.value.length > 0 && (
        <Button compact icon={Play} onClick={resumeAll}>
          Resume all ({resumable.value.length})
        </Button>
      )}
    </>
  );
  return (
    <Section title="Needs you" note={waiting.length} actions={actions}>
      <ul class="card list">
        {waiting.slice(0, limit).map((block) => (
          <InboxItem key={block.id} block={block} />
        ))}
      </ul>
      <ShowMore onClick={waiting.length > limit ? () => setLimit(limit + PAGE) : undefined} />
    </Section>
  );
}

const InboxItem = memo(({ block }: { block: Block }) => {
  const lead = useBlock(block.parent_id);
  const [request] = block.requests;
  return (
    <li class="inbox-item">
      <a href={blockHref(block.id)}>
        <strong class="snippet">{nameOf(block)}</strong>
        <span class="inbox-about small muted">
          <span class="truncate">
            {block.archived && "archived · "}
            {lead ? `subagent of ${nameOf(lead)}` : baseName(block.project)} · {block.agent}
          </span>
          ·{request ? <Ago time={request.time} /> : <BlockTime block={block} />}
        </span>
      </a>
      <div class="stack">
        <Requests block={block} />
        <Banners block={block} place="inbox" />
      </div>
    </li>
  );
});
