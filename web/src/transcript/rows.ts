import type { BlockEvent, Turn } from "../api/types";
import type { Stretch } from "../rewind/stretches";
import type { LiveItem, Span } from "./log";

/** An event, together with the later events that complete it. */
export interface EventRow {
  event: BlockEvent;
  /** tool_call: its result. */
  result?: BlockEvent;
  /** tool_call, request: how the request for it was resolved, or "open". */
  outcome?: string;
  /** tool_call, request: why the person denied it. */
  reason?: string;
  /** How many calls of the agent's built-in subagents it lies under. */
  depth?: number;
  /** tool_call: the turn ended without a result for it. */
  abandoned?: boolean;
  /** result: how long the turn took. */
  tookMs?: number;
  /** result: its text appears nowhere else, as with a slash command. */
  unsaid?: boolean;
  /** divider: why the turn before it was cut. */
  cause?: string;
  /** user: the model never got it. */
  missed?: "returned" | "not_sent";
  /** stderr of a set-up: all that it has printed, and whether nothing has happened since. */
  printed?: string;
  latest?: boolean;
  /** The turn that it begins or ends. */
  turn?: Turn;
  /** A rewind has taken it out of the conversation. */
  dropped?: boolean;
  /** divider of a rewind: what that dropped, and whether it can still be undone. */
  stretch?: Stretch;
  undoable?: boolean;
}

type KeyedRow = { key: number } & EventRow;
export type Row = KeyedRow | { key: string; live: LiveItem };

/** Folds events into the rows of a transcript. `verbose` keeps stderr and raw lines. */
export function rowsOf({ events, live }: Pick<Span, "events" | "live">, verbose: boolean): Row[] {
  const rows: KeyedRow[] = [];
  const calls = new Map<string | undefined, EventRow>();
  const requests = new Map<string | undefined, EventRow>();
  const messages = new Map<string | undefined, EventRow>();
  let turn: { start: BlockEvent; spoke: boolean } | undefined;

  function add(event: BlockEvent, extra?: Partial<EventRow>): EventRow {
    const row = { key: event.seq, event, ...extra };
    rows.push(row);
    return row;
  }

  function addPrinted(event: BlockEvent, latest: boolean): void {
    const last = rows.at(-1);
    if (last?.printed === undefined) add(event, { printed: event.text ?? "", latest });
    else Object.assign(last, { printed: `${last.printed}\n${event.text ?? ""}`, latest });
  }

  function endTurn(): void {
    for (const call of calls.values()) call.abandoned = !call.result;
    turn = undefined;
  }

  for (const [index, event] of events.entries()) {
    const call = event.call_id ? calls.get(event.call_id) : undefined;
    switch (event.type) {
      case "user":
        // A turn from a terminal has no message id, and no result to end it.
        if (!turn?.start.message_id && !event.parent_call_id) turn = { start: event, spoke: false };
        messages.set(event.message_id, add(event));
        break;
      case "text":
      case "thinking":
        if (!event.text?.trim()) break;
        if (turn && event.type === "text" && !event.parent_call_id) turn.spoke = true;
        add(event);
        break;
      case "tool_call":
        calls.set(event.call_id, add(event));
        break;
      case "tool_result":
        Object.assign(call ?? add(event), { result: event, abandoned: false });
        break;
      case "request": {
        const row = call ?? add(event);
        // A question or a plan says all that the call which carries it does.
        if (event.kind !== "permission") row.event = event;
        row.outcome = "open";
        requests.set(event.request_id, row);
        break;
      }
      case "request_resolved":
        Object.assign(requests.get(event.request_id) ?? {}, { outcome: event.outcome, reason: event.text });
        break;
      case "result":
        add(event, turn && { tookMs: Date.parse(event.time) - Date.parse(turn.start.time), unsaid: !turn.spoke });
        endTurn();
        break;
      case "divider":
        add(event, { cause: event.turn_cut ? events[index - 1]?.error?.message : undefined });
        if (event.outcome === "interrupted") endTurn();
        break;
      case "notice": {
        const missed = event.outcome === "returned" || event.outcome === "not_sent" ? event.outcome : undefined;
        const said = (event.message_ids ?? []).map((id) => messages.get(id));
        for (const row of said) if (row) row.missed = missed;
        // Rows that say so themselves need no notice.
        if (missed !== "returned" || said.includes(undefined)) add(event);
        break;
      }
      case "stderr":
      case "raw":
        if (event.outcome === "setup") addPrinted(event, index === events.length - 1);
        else if (verbose) add(event);
        break;
      default:
        add(event);
    }
  }
  return [...nest(rows), ...live.map((item) => ({ key: item.id, live: item }))];
}

/** Moves the rows of each built-in subagent under the call that began it, since several may work at once. */
function nest(rows: KeyedRow[]): KeyedRow[] {
  const top: KeyedRow[] = [];
  const byCall = new Map<string, KeyedRow[]>();
  const children = new Map<KeyedRow, KeyedRow[]>();
  for (const row of rows) {
    const { parent_call_id: parent, call_id: call } = row.event;
    ((parent && byCall.get(parent)) || top).push(row);
    if (!call) continue;
    const own: KeyedRow[] = [];
    byCall.set(call, own);
    children.set(row, own);
  }

  const ordered: KeyedRow[] = [];
  function place(row: KeyedRow, depth: number): void {
    row.depth = depth;
    ordered.push(row);
    for (const child of children.get(row) ?? []) place(child, depth + 1);
  }
  // One whose call is on an earlier page stays where it is.
  for (const row of top) place(row, row.event.parent_call_id ? 1 : 0);
  return ordered;
}

/** The index of the row that shows an event, or else of the nearest before it. */
export function rowIndexOf(rows: Row[], seq: number): number {
  const exact = rows.findIndex((row) => "event" in row && (row.key === seq || row.result?.seq === seq));
  if (exact >= 0) return exact;
  const nearest = rows.reduce((best, row) => ("event" in row && row.key <= seq ? Math.max(best, row.key) : best), 0);
  return Math.max(
    0,
    rows.findIndex(({ key }) => key === nearest),
  );
}
