import { type Hunk, type Line, sameLine } from "./patch";

/** Unchanged lines that a patch leaves out. */
export interface Gap {
  /** The number of its first line on each side. */
  old: number;
  new: number;
  /** Unknown at the end of a file whose text has not been fetched. */
  length?: number;
  /** Of the hunk below it. There is none at the end of a file. */
  heading?: string;
}

/** Lines from one number up to another, on the old side, where the agent's edits do not move them. */
export type Range = [from: number, to: number];

/** What the reader has opened of a file's gaps. */
export interface Context {
  /** The file's lines on the old side. */
  text: string[];
  ranges: Range[];
}

/** Git shows so many lines after a change, unless the file ends sooner. */
const GIT_CONTEXT = 3;
export const STEP = 20;

/** A file from top to bottom, as runs of lines and the gaps between them. */
export function stretchesOf(hunks: Hunk[], context?: Context): (Line[] | Gap)[] {
  const stretches: (Line[] | Gap)[] = [];
  let next = { old: 1, new: 1 };
  for (const hunk of hunks) {
    stretches.push(...fill({ ...next, length: hunk.new - next.new, heading: hunk.heading }, context), hunk.lines);
    const count = (side: "old" | "new") => hunk[side] + hunk.lines.filter((line) => line[side]).length;
    next = { old: count("old"), new: count("new") };
  }
  const tail = hunks.at(-1)?.lines.slice(-GIT_CONTEXT) ?? [];
  if (tail.filter(({ kind, unended }) => kind === "same" && !unended).length === GIT_CONTEXT) {
    stretches.push(...fill({ ...next, length: context && context.text.length - next.old + 1 }, context));
  }
  return stretches;
}

/** Replaces the parts of a gap that have been opened with their lines. */
function fill(gap: Gap, context?: Context): (Line[] | Gap)[] {
  if (gap.length !== undefined && gap.length <= 0) return [];
  if (!context || gap.length === undefined) return [gap];
  const end = gap.old + gap.length;
  const shift = gap.new - gap.old;
  const stretches: (Line[] | Gap)[] = [];
  let at = gap.old;
  for (const [from, to] of context.ranges.toSorted(([a], [b]) => a - b)) {
    const [first, past] = [Math.max(from, at), Math.min(to, end)];
    if (first >= past) continue;
    if (first > at) stretches.push({ old: at, new: at + shift, length: first - at, heading: "" });
    const texts = context.text.slice(first - 1, past - 1);
    stretches.push(texts.map((text, index) => sameLine(text, first + index, first + index + shift)));
    at = past;
  }
  return at < end ? [...stretches, { ...gap, old: at, new: at + shift, length: end - at }] : stretches;
}

/** The lines to open at one end of a gap, or all of them. */
export function rangeOf({ old, length = Number.MAX_SAFE_INTEGER - old }: Gap, part: "top" | "bottom" | "all"): Range {
  const end = old + length;
  return [part === "bottom" ? Math.max(old, end - STEP) : old, part === "top" ? Math.min(end, old + STEP) : end];
}
