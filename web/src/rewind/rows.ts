import type { Turn } from "../api/types";
import type { Span } from "../transcript/log";
import type { Row } from "../transcript/rows";
import { holds } from "./stretches";

/**
 * Tells rows their turns and whether they are dropped, and puts each rewind's divider above the rows that it dropped.
 * The rewinds from before `ownSince` were a fork's original's, and cannot be undone.
 */
export function withRewinds(rows: Row[], span: Span, turns: Turn[], ownSince: string): Row[] {
  const starts = new Map(turns.map((turn) => [turn.first_seq, turn]));
  const ends = new Map(turns.map((turn) => [turn.last_seq, turn]));
  const inStretch = (seq: number) => span.stretches.some((stretch) => holds(stretch, seq));
  // A search may lead into dropped turns whose divider is many pages on.
  const strays = turns.filter(({ rewound, first_seq }) => rewound && !inStretch(first_seq));
  const undoable = undoableIn(span, turns, ownSince);

  return withDividersOnTop(rows, span).map((row) => {
    if ("live" in row) return row;
    const { seq, type } = row.event;
    const stretch = span.stretches.find(({ divider }) => divider.seq === seq);
    const dropped = inStretch(seq) || strays.some((turn) => turn.first_seq <= seq && seq <= turn.last_seq);
    const turn = (type === "result" ? ends : starts).get(seq);
    return { ...row, turn, dropped, stretch, undoable: seq === undoable };
  });
}

function withDividersOnTop(rows: Row[], { events, stretches }: Span): Row[] {
  const unfolded = stretches.filter(({ folded }) => !folded);
  const moved = rows.filter(({ key }) => !unfolded.some(({ divider }) => divider.seq === key));
  for (const { first, divider } of unfolded) {
    if (!events.some(({ seq }) => seq === first)) continue;
    const top = moved.findIndex((row) => "event" in row && !row.event.rewind && row.key >= first);
    moved.splice(top < 0 ? moved.length : top, 0, { key: divider.seq, event: divider });
  }
  return moved;
}

/** The seq of the latest rewind's divider, unless a turn has begun since. */
function undoableIn({ events, attached }: Span, turns: Turn[], ownSince: string): number | undefined {
  const dividers = events.filter(({ rewind }) => rewind);
  const undone = new Set(dividers.map(({ rewind }) => rewind?.undoes));
  const latest = dividers.findLast(({ seq, rewind }) => !rewind?.undoes && !undone.has(seq));
  if (!latest || !attached || Date.parse(latest.time) < Date.parse(ownSince)) return undefined;
  return turns.some(({ first_seq }) => first_seq > latest.seq) ? undefined : latest.seq;
}
