import { Brain, Check, CircleSlash, CircleX, CornerDownRight, GitFork, Hourglass, Info } from "lucide-preact";
import { memo } from "preact/compat";
import { useContext } from "preact/hooks";
import type { BlobRef, BlockEvent } from "../api/types";
import { asText, describeUsage, firstLine, formatDuration, formatSpend, formatTime } from "../lib/format";
import { plainly } from "../lib/wording";
import { RewindDivider } from "../rewind/RewindDivider";
import { PromptControl, TurnChanges, TurnMenu } from "../rewind/TurnControls";
import { blockHref } from "../state/routes";
import { Sought } from "../text/find";
import { LongText, wholeOf } from "../text/LongText";
import { CopyButton } from "../ui/Button";
import { Callout } from "../ui/feedback";
import { Attachments } from "./Attachments";
import { Fold, ViewContext } from "./Fold";
import type { LiveItem } from "./log";
import type { EventRow } from "./rows";
import { SetupRow } from "./SetupRow";
import { AskedRow, ToolRow } from "./ToolRow";
import { describeDenials } from "./tools";
import { Unsent } from "./Unsent";

const DIVIDERS: Record<string, string> = {
  interrupted: "The agent's process was lost",
  resumed: "Conversation restored and resumed",
  continued: "Continued from a record of the conversation",
  fresh: "A fresh conversation starts here",
  compacted: "Context compacted",
  cleared: "Context cleared",
};

const SUBAGENT_NEWS: Record<string, string> = {
  running: "started",
  waiting: "began to wait for its own subagents",
  interrupted: "was interrupted",
  cancelled: "was stopped",
  error: "failed",
  ok: "finished",
};

const MISSED = {
  returned: "The model did not get this. It went back to the queue.",
  not_sent: "The model did not get this.",
};

/** Rows that lie deeper than this are indented no further. */
const DEEPEST = 4;

const FAILURES: Record<string, string> = { error: "The turn failed", timeout: "The turn timed out" };
/** Failures that are not the turn's own. */
const CAUSES: Record<string, string> = {
  setup_failed: "The set-up failed",
  rate_limited: "The turn met a usage limit",
};

/** The event that a search found, and the words to mark in it. */
export interface Target {
  seq: number;
  sought?: RegExp;
}

export const EventRowView = memo(({ found, ...row }: EventRow & { found?: Target }) => (
  <div
    class="entry"
    data-type={row.event.type}
    data-seq={row.event.seq}
    data-found={found && (found.seq === row.result?.seq ? "result" : "event")}
    data-dropped={row.dropped || undefined}
    data-depth={row.depth || undefined}
    style={row.depth ? { "--depth": Math.min(row.depth, DEEPEST) } : undefined}
  >
    <Sought.Provider value={found?.sought}>
      <Content {...row} />
    </Sought.Provider>
  </div>
));

export function LiveRowView({ item: { id, kind, text } }: { item: LiveItem }) {
  return (
    <div class="entry" data-type={kind} aria-busy>
      {kind === "thinking" ? (
        <Thinking id={id} text={text.value} label="Thinking…" />
      ) : (
        <LongText as="markdown" text={text.value} />
      )}
    </div>
  );
}

function Content(row: EventRow) {
  const { event } = row;
  const text = event.text ?? "";
  if (row.printed !== undefined) return <SetupRow {...row} />;
  switch (event.type) {
    case "user":
      // A subagent's task, which comes first, is worth reading whole.
      return event.from && event.seq > 1 ? <RelayedMessage {...row} /> : <UserMessage {...row} />;
    case "text":
      return (
        <>
          <LongText as="markdown" text={text} blob={event.blob} />
          {event.partial && <span class="tag">Cut short</span>}
        </>
      );
    case "thinking":
      return <Thinking id={event.item || event.seq} text={text} blob={event.blob} label="Thought" />;
    case "tool_call":
    case "tool_result":
      return <ToolRow {...row} />;
    case "request":
      return event.kind === "permission" ? <ToolRow {...row} /> : <AskedRow {...row} />;
    case "result":
      return <TurnEnd {...row} />;
    case "divider":
      if (event.rewind) return <RewindDivider {...row} />;
      return (
        <p class="divider" data-outcome={event.outcome}>
          {row.cause?.replace(/\.$/, "") ?? DIVIDERS[event.outcome ?? ""] ?? event.outcome} · {formatTime(event.time)}
        </p>
      );
    case "subagent":
      return (
        <a class="line" href={blockHref(event.block_id ?? "")}>
          <GitFork />
          <span class="line-name">{event.name}</span>
          {SUBAGENT_NEWS[event.status ?? ""] ?? event.status}
        </a>
      );
    case "notice":
      if (event.outcome === "not_sent") return <Unsent ids={event.message_ids ?? []} />;
      return (
        <div class="notice">
          <Info />
          <div class="grow">
            <LongText
              as="log"
              text={event.until ? `${text} It resets at ${formatTime(event.until)}.` : text}
              blob={event.blob}
            />
          </div>
        </div>
      );
    default:
      return (
        <div class="log-line">
          <span class="tag">{event.type}</span>
          <div class="grow">
            <LongText as="log" text={text} blob={event.blob} />
          </div>
        </div>
      );
  }
}

function UserMessage({ event, missed, turn }: EventRow) {
  return (
    <div class="message" data-missed={missed} title={formatTime(event.time)}>
      {event.from ? <p class="small muted">From {event.from}</p> : <span class="visually-hidden">You:</span>}
      <LongText as="plain" text={event.text ?? ""} blob={event.blob} />
      <Attachments attachments={event.attachments} />
      {missed && <p class="small">{MISSED[missed]}</p>}
      {turn && <PromptControl turn={turn} />}
    </div>
  );
}

function RelayedMessage({ event: { seq, from, text = "", blob }, missed }: EventRow) {
  const summary = (
    <>
      <CornerDownRight />
      <span class="line-name truncate">From {from}</span>
      <span class="truncate">{firstLine(text)}</span>
      {missed && <span class="tag">Not delivered</span>}
    </>
  );
  return (
    <Fold id={seq} summary={summary}>
      {() => <LongText as="plain" text={text} blob={blob} />}
    </Fold>
  );
}

function Thinking({
  id,
  label,
  text,
  blob,
}: {
  id: number | string;
  label: string;
  text: string;
  blob?: BlockEvent["blob"];
}) {
  const summary = (
    <>
      <Brain />
      <span class="line-name">{label}</span>
      <span class="truncate">{firstLine(text).replaceAll("**", "")}</span>
    </>
  );
  return (
    <Fold id={id} summary={summary}>
      {() => <LongText as="markdown" text={text} blob={blob} />}
    </Fold>
  );
}

function TurnEnd({ event, tookMs, unsaid, turn }: EventRow) {
  const { status = "ok", text, output, usage, error, denied, blob } = event;
  const { cwd } = useContext(ViewContext);
  const ok = status === "ok";
  const failure = CAUSES[error?.code ?? ""] ?? FAILURES[status];
  const limited = error?.code === "rate_limited";
  const blobOf = (field: BlobRef["field"]) => (blob?.field === field ? blob : undefined);
  const facts = [
    !failure && (ok ? "Done" : status.replace(/^./, (letter) => letter.toUpperCase())),
    formatTime(event.time),
    tookMs !== undefined && tookMs >= 1000 && formatDuration(tookMs),
    formatSpend(usage),
    denied?.length && `refused, with nobody to ask: ${describeDenials(denied, cwd)}`,
  ];
  return (
    <>
      {ok && unsaid && text && <LongText as="markdown" text={text} blob={blobOf("text")} />}
      {output != null && <LongText as="code" language="json" text={asText(output)} blob={blobOf("output")} />}
      {failure && (
        <Callout tone={limited ? "amber" : "red"} icon={limited ? Hourglass : CircleX} title={failure}>
          {error && plainly(error.message)}
        </Callout>
      )}
      <div class="turn-end" title={usage && describeUsage(usage)}>
        {!failure && (ok ? <Check /> : <CircleSlash />)}
        <span>{facts.filter(Boolean).join(" · ")}</span>
        {turn && <TurnChanges turn={turn} />}
        {ok && text && <CopyButton text={() => wholeOf(text, blobOf("text"))} label="Copy the answer" />}
        {turn && <TurnMenu turn={turn} />}
      </div>
    </>
  );
}
