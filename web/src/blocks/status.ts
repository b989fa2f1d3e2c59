import { computed } from "@preact/signals";
import type { BackgroundTask, Block } from "../api/types";
import { DAY_MS, formatTime } from "../lib/format";
import { plainly, withoutColours } from "../lib/wording";
import { questionsOf } from "../requests/inputs";
import { blocks } from "../state/blocks";
import { now } from "../state/clock";
import { toolName } from "../transcript/tools";
import type { Tone } from "../ui/feedback";

/** The meta keys that the UI reads or writes. */
export const FLAGS = {
  interrupted: "session:was_interrupted",
  resumeFailed: "session:resume_failed",
  failureDismissed: "result:dismissed",
  seen: "ui:seen_seq",
} as const;

const STATUSES = {
  new: { label: "New", tone: "grey" },
  ready: { label: "Ready", tone: "grey" },
  scheduled: { label: "Scheduled", tone: "grey" },
  queued: { label: "Queued", tone: "grey" },
  checking: { label: "Checking", tone: "blue" },
  setting_up: { label: "Setting up", tone: "blue" },
  setup_failed: { label: "Set-up failed", tone: "red" },
  working: { label: "Working", tone: "blue" },
  waiting: { label: "Waiting", tone: "blue" },
  needs_input: { label: "Needs you", tone: "amber" },
  stalled: { label: "Stalled", tone: "red" },
  rate_limited: { label: "Rate-limited", tone: "amber" },
  retrying: { label: "Retrying", tone: "amber" },
  reconnecting: { label: "Reconnecting", tone: "blue" },
  worker_silent: { label: "Worker silent", tone: "red" },
  ok: { label: "Done", tone: "green" },
  error: { label: "Failed", tone: "red" },
  timeout: { label: "Timed out", tone: "red" },
  cancelled: { label: "Cancelled", tone: "grey" },
  interrupted: { label: "Interrupted", tone: "violet" },
} as const satisfies Record<string, { label: string; tone: Tone }>;

export type StatusName = keyof typeof STATUSES;
export type BlockStatus = { name: StatusName; label: string; tone: Tone };

/** Describes a status, a reason's code or a batch item's state. */
export function statusNamed(name: string): BlockStatus {
  const known = name in STATUSES ? (name as StatusName) : "working";
  return { name: known, ...STATUSES[known] };
}

/** The one thing to say about a block, from its state, its reason and its last result. */
export function statusOf(block: Block): BlockStatus {
  if (block.state === "needs_input") return statusNamed(block.state);
  if (block.reason && block.reason.code in STATUSES) return statusNamed(block.reason.code);
  if (isBusy(block)) return statusNamed(block.state);
  if (isCut(block)) return statusNamed("interrupted");
  if (block.result?.error?.code === "rate_limited") return statusNamed("rate_limited");
  const last = block.result?.status ?? (block.last_seq > 0 ? "ready" : "new");
  if (hasCutSubagents(block) && ["ok", "ready", "new"].includes(last)) return statusNamed("interrupted");
  return outcomeStatus(last, block.result?.denied?.length);
}

/** How something ended. It is not simply done if it was denied calls, with nobody to ask. */
export function outcomeStatus(name: string, denied = 0): BlockStatus {
  return name === "ok" && denied > 0 ? { name, label: `${denied} denied`, tone: "amber" } : statusNamed(name);
}

/** A block that only waits for a message's time is queued, but not busy. */
export function isBusy({ state, busy_since }: Block): boolean {
  return state === "queued" ? busy_since !== null : state !== "idle" && state !== "done";
}

/** Whether it lost work to the end of the server or a worker. The flag alone may mean only that its process went. */
export function isCut(block: Block): boolean {
  if (isBusy(block)) return false;
  if (block.result?.status === "interrupted") return true;
  return isFlagged(block) && ((holdsMessages(block) && !isLimited(block)) || cutTasksOf(block).length > 0);
}

/** The background tasks and timers that went with its last process. */
export function cutTasksOf({ tasks = [] }: Block): BackgroundTask[] {
  return tasks.filter(({ cut }) => cut);
}

// It is a string first, so that those who read it are woken only when it differs.
const cutLeadIds = computed(() => {
  const leads = new Set<string>();
  for (const block of blocks.value.values()) {
    if (!isFlagged(block) || !isCut(block)) continue;
    for (let id = block.parent_id; id; id = blocks.value.get(id)?.parent_id ?? null) leads.add(id);
  }
  return [...leads].join();
});
const cutLeads = computed(() => new Set(cutLeadIds.value.split(",")));

export function hasCutSubagents(block: Block): boolean {
  return cutLeads.value.has(block.id);
}

/** Whether Resume has anything to continue, in it or below it. */
export function isInterrupted(block: Block): boolean {
  return isFlagged(block) && (isCut(block) || hasCutSubagents(block));
}

/** The server's `attention`, less the flags of blocks that lost no work, and those that their lead stands for. */
export function needsYou(block: Block): boolean {
  if (!block.attention || block.batch_id) return false;
  if (!isFlagged(block) || isBusy(block) || block.meta[FLAGS.resumeFailed]) return true;
  return !block.parent_id && (isInterrupted(block) || hasFailed(block) || holdsMessages(block));
}

export function isFlagged(block: Block): boolean {
  return block.meta[FLAGS.interrupted] === true;
}

/** Whether a usage limit has stopped a session. */
export function isLimited(block: Block): boolean {
  return block.limited !== undefined;
}

/** Whether a turn is under way, which could be cancelled or steered. */
export function isInTurn(block: Block): boolean {
  return block.state === "running" || block.state === "needs_input";
}

export function hasFailed(block: Block): boolean {
  const status = block.result?.status ?? "ok";
  return !isBusy(block) && status !== "ok" && status !== "cancelled" && !block.meta[FLAGS.failureDismissed];
}

export function holdsMessages(block: Block): boolean {
  return !isBusy(block) && block.pending > 0 && block.reason?.code !== "scheduled";
}

/** Whether it has stopped with output that the person has not seen. */
export function isUnread(block: Block): boolean {
  // The line that says that an idle process went is no output.
  const lastOutput = isFlagged(block) && !isCut(block) ? block.last_seq - 1 : block.last_seq;
  return !isBusy(block) && lastOutput > Number(block.meta[FLAGS.seen] ?? 0);
}

/** Whether a list that is cut short must still show it. Scripts leave much unread, so only a recent session's counts. */
export function standsOut(block: Block): boolean {
  const recent = now() - Date.parse(block.settled_at ?? block.created_at) < DAY_MS;
  return isBusy(block) || block.attention || (block.kind === "session" && recent && isUnread(block));
}

/** What it is doing or did last, in one line. */
export function activityOf({ reason, requests: [request], last_action, cwd }: Block): string {
  if (request?.kind === "plan") return "Proposes a plan";
  const question = request && questionsOf(request)[0]?.question;
  return question ?? (reason ? describeWait(reason) : withoutColours(toolName(last_action))).replaceAll(`${cwd}/`, "");
}

/** A reason in words. A usage limit and a scheduled message may last hours, so theirs begins with its end. */
function describeWait({ code, message, until }: NonNullable<Block["reason"]>): string {
  const isLong = code === "rate_limited" || code === "scheduled";
  return isLong && until ? `Until ${formatTime(until)} · ${plainly(message)}` : plainly(message);
}

/** What it is, unless an ordinary session. */
export function kindOf({ kind, parent_id, batch_id }: Block): string | undefined {
  if (parent_id) return "subagent";
  if (batch_id) return "batch item";
  return kind === "run" ? kind : undefined;
}

export function nameOf(block: Pick<Block, "name">): string {
  return block.name || "Untitled";
}

/** A name less a short ending in brackets, such as "(fork 2)" or "(codex)", which tells a block from its twins. */
export function stemOf(block: Pick<Block, "name">): string {
  return nameOf(block).replace(/ \([^()]{1,16}\)$/, "");
}
