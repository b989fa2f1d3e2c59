import type { BlockEvent } from "../api/types";
import type { LiveItem, Span } from "./log";

/** An event, together with the later events that complete it. */
export interface EventRow {
  event: BlockEvent;
  /** tool_call: its result. */
  result?: BlockEvent;
  /** tool_call, request: how the request for it was resolved, or "open". */
  outcome?: string;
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
}

type Row = ({ key: number } & EventRow) | { key: string; live: LiveItem };

/** Folds events into the rows of a transcript. `verbose` keeps stderr and raw lines. */
export function rowsOf({ events, live }: Pick<Span, "events" | "live">, verbose: boolean): Row[] {
  const rows: Row[] = [];
  const calls = new Map<string | undefined, EventRow>();
  const requests = new Map<string | undefined, EventRow>();
  const messages = new Map<string | undefined, EventRow>();
  let turn: { start: BlockEvent; spoke: boolean } | undefined;

  function add(event: BlockEvent, extra?: Partial<EventRow>): EventRow {
    const row = { key: event.seq, event, ...extra };
    rows.push(row);
    return row;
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
        if (!turn?.start.message_id) turn = { start: event, spoke: false };
        messages.set(event.message_id, add(event));
        break;
      case "text":
      case "thinking":
        if (!event.text?.trim()) break;
        if (turn && event.type === "text") turn.spoke = true;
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
        Object.assign(requests.get(event.request_id) ?? {}, { outcome: event.outcome });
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
        if (verbose) add(event);
        break;
      default:
        add(event);
    }
  }
  return [...rows, ...live.map((item) => ({ key: item.id, live: item }))];
}

/** The index of the row that shows an event, or else of the nearest before it. */
export function rowIndexOf(rows: Row[], seq: number): number {
  const asResult = rows.findIndex((row) => "event" in row && row.result?.seq === seq);
  if (asResult >= 0) return asResult;
  return Math.max(
    0,
    rows.findLastIndex((row) => "event" in row && row.key <= seq),
  );
}
