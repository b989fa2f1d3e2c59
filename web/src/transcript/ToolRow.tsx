import { ClipboardList, LoaderCircle, MessageCircleQuestion } from "lucide-preact";
import { useContext, useMemo } from "preact/hooks";
import { asText } from "../lib/format";
import { planOf, questionsOf } from "../requests/inputs";
import { useBlock } from "../state/blocks";
import { ChangeCount } from "../text/DiffView";
import { countChanges, editLines } from "../text/diff";
import { LongText } from "../text/LongText";
import type { Tone } from "../ui/feedback";
import { isUnfinished } from "../work/work";
import { Attachments } from "./Attachments";
import { Fold, ViewContext } from "./Fold";
import type { EventRow } from "./rows";
import { ToolInput } from "./ToolInput";
import { summarize } from "./tools";

const OUTCOMES: Record<string, [label: string, tone: Tone]> = {
  open: ["Waiting for you", "amber"],
  allow: ["Allowed", "grey"],
  allow_always: ["Always allowed", "grey"],
  allow_project: ["Always allowed in the project", "grey"],
  deny: ["Denied", "red"],
  expired: ["Expired", "grey"],
  cancelled: ["Cancelled", "grey"],
};

function Outcome({ outcome = "", allowed }: { outcome?: string; allowed?: string }) {
  const [label, tone] = OUTCOMES[outcome] ?? [];
  return label ? (
    <span class="tag" data-tone={tone}>
      {(outcome === "allow" && allowed) || label}
    </span>
  ) : null;
}

/** Why a call has no result, though its turn is over. */
function Unanswered({ callId }: { callId?: string }) {
  const tasks = useBlock(useContext(ViewContext).blockId)?.tasks ?? [];
  const goesOn = tasks.some((task) => task.call_id === callId && isUnfinished(task));
  return <span class="tag">{goesOn ? "In the background" : "No result"}</span>;
}

/** What the person said when they refused. */
function Reason({ text }: { text?: string }) {
  return text ? (
    <div class="reason">
      <span>Reason:</span>
      <div class="grow">
        <LongText as="plain" text={text} />
      </div>
    </div>
  ) : null;
}

/** A call and its result, a result whose call is on an earlier page, or a request for permission. */
export function ToolRow({ event, result, outcome, reason, abandoned }: EventRow) {
  const { cwd } = useContext(ViewContext);
  const { icon: Icon, label, subject } = summarize(event, cwd);
  const changes = useMemo(() => event.edits && countChanges(event.edits.flatMap(editLines)), [event]);
  const unanswered = event.type === "tool_call" && !result && outcome !== "open";
  const output = asText(result?.output);

  const summary = (
    <>
      {unanswered && !abandoned ? <LoaderCircle class="spin" /> : <Icon />}
      <span class="line-name truncate" title={event.name ?? event.tool}>
        {event === result ? "Result" : label}
      </span>
      {subject && <code class="truncate">{subject}</code>}
      {changes && !result?.is_error && <ChangeCount {...changes} />}
      <Outcome outcome={outcome} />
      {result?.is_error && outcome !== "deny" && (
        <span class="tag" data-tone="red">
          Failed
        </span>
      )}
      {unanswered && abandoned && <Unanswered callId={event.call_id} />}
    </>
  );
  return (
    <>
      <Fold id={event.seq} summary={summary}>
        {() => (
          <>
            {event !== result && <ToolInput event={event} cwd={cwd} />}
            {output && (
              <div class="tool-output">
                <LongText as="output" text={output} blob={result?.blob} />
              </div>
            )}
          </>
        )}
      </Fold>
      <Reason text={reason} />
      <Attachments attachments={result?.attachments} />
    </>
  );
}

/** The record of a question or a plan. While it is open, its card is above the composer. */
export function AskedRow({ event, outcome, reason, result }: EventRow) {
  const isPlan = event.kind === "plan";
  const text = isPlan
    ? planOf(event)
    : questionsOf(event)
        .map(({ question }) => question)
        .join("\n\n");
  const summary = (
    <>
      {isPlan ? <ClipboardList /> : <MessageCircleQuestion />}
      <span class="line-name">{isPlan ? "Plan" : "Question"}</span>
      <span class="truncate">
        {
          text
            .slice(0, 200)
            .replace(/^#+( Plan(:|\n+))?/, "")
            .split("\n")[0]
        }
      </span>
      <Outcome outcome={outcome} allowed={isPlan ? "Approved" : "Answered"} />
    </>
  );
  return (
    <>
      <Fold id={event.seq} summary={summary}>
        {() => (
          <>
            <LongText as="markdown" text={text} blob={event.blob} />
            {result && !isPlan && <LongText as="plain" text={asText(result.output)} />}
          </>
        )}
      </Fold>
      <Reason text={reason} />
    </>
  );
}
