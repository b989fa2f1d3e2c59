import { diffArrays } from "diff";
import type { Line } from "./patch";

/** From one offset in a line up to another. */
export type Span = [from: number, to: number];

const WORDS = /[\p{L}\p{N}_]+|[^\S\n]+|[\s\S]/gu;
/** Past these the two texts have little in common, and finding it would take long. */
const MOST_EDITS = 200;
const LONGEST_COMPARED = 20_000;
/** A line of which more has changed reads better with no marks. */
const MOST_MARKED = 0.7;

const known = new WeakMap<Line, Span[]>();

/** The words of a line that its replacement, or the line that it replaces, does not have. */
export function changedWords(line: Line, run: Line[]): Span[] {
  if (line.kind === "same") return [];
  if (!known.has(line)) compare(...counterparts(line, run));
  return known.get(line) ?? [];
}

/** Lines that are replaced one for one are compared in pairs, and any others as two texts. */
function counterparts(line: Line, run: Line[]): [removed: Line[], added: Line[]] {
  const at = run.indexOf(line);
  const start = run.findLastIndex(({ kind }, index) => index < at && kind === "same") + 1;
  const end = run.findIndex(({ kind }, index) => index > at && kind === "same");
  const change = run.slice(start, end < 0 ? undefined : end);
  const removed = change.filter(({ kind }) => kind === "removed");
  const added = change.filter(({ kind }) => kind === "added");
  if (removed.length !== added.length) return [removed, added];
  const pair = (line.kind === "removed" ? removed : added).indexOf(line);
  return [removed.slice(pair, pair + 1), added.slice(pair, pair + 1)];
}

function compare(removed: Line[], added: Line[]): void {
  const [before = "", after = ""] = [removed, added].map((lines) => lines.map(({ text }) => text).join("\n"));
  const comparable = before !== "" && after !== "" && before.length + after.length <= LONGEST_COMPARED;
  const wordsOf = (text: string) => [...(text.match(WORDS) ?? [])];
  const parts = (comparable && diffArrays(wordsOf(before), wordsOf(after), { maxEditLength: MOST_EDITS })) || [];
  mark(
    removed,
    parts.filter((part) => !part.added).map(({ value, removed }) => ({ text: value.join(""), changed: removed })),
  );
  mark(
    added,
    parts.filter((part) => !part.removed).map(({ value, added }) => ({ text: value.join(""), changed: added })),
  );
}

/** Hands the changed parts of a text out to its lines. */
function mark(lines: Line[], parts: { text: string; changed: boolean }[]): void {
  const spans: Span[][] = lines.map(() => []);
  let [row, offset] = [0, 0];
  for (const { text, changed } of parts) {
    for (const [index, piece] of text.split("\n").entries()) {
      if (index > 0) [row, offset] = [row + 1, 0];
      if (changed && piece) spans[row]?.push([offset, offset + piece.length]);
      offset += piece.length;
    }
  }
  for (const [index, line] of lines.entries()) known.set(line, tidy(spans[index] ?? [], line.text));
}

/** Joins spans that only a space parts, and drops them all where they cover most of the line. */
function tidy(spans: Span[], text: string): Span[] {
  const joined: Span[] = [];
  for (const [from, to] of spans) {
    const last = joined.at(-1);
    if (last && text.slice(last[1], from).trim() === "") last[1] = to;
    else joined.push([from, to]);
  }
  const marked = joined.reduce((sum, [from, to]) => sum + text.slice(from, to).trim().length, 0);
  return marked > MOST_MARKED * text.trim().length ? [] : joined;
}
