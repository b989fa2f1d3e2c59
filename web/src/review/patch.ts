export type Side = "old" | "new";

export interface Line {
  /** Names the line within its file. It holds while the agent edits other lines, which a number would not. */
  key: string;
  kind: "added" | "removed" | "same";
  text: string;
  /** Its number on each side that has it. */
  old?: number;
  new?: number;
  /** It ends the file, and has no newline. */
  unended?: boolean;
}

export interface Hunk {
  /** The number of its first line on each side. */
  old: number;
  new: number;
  /** The function or section that git found it in. */
  heading: string;
  lines: Line[];
}

export interface Patch {
  hunks: Hunk[];
  /** The ids of the file's content before and after, as `1a2b..3c4d`. */
  blobs: string;
}

const HUNK_HEADER = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)/;

/** Reads git's patch of one file. It may be cut short, or be two patches where a file became a link. */
export function parsePatch(text: string): Patch {
  const hunks: Hunk[] = [];
  const timesAdded = new Map<string, number>();
  let lines: Line[] | undefined;
  let next = { old: 0, new: 0 };

  function added(text: string): Line {
    const times = (timesAdded.get(text) ?? 0) + 1;
    timesAdded.set(text, times);
    return { key: `+${times} ${text}`, kind: "added", text, new: next.new++ };
  }

  for (const raw of text.split("\n")) {
    const header = raw.startsWith("@@") ? HUNK_HEADER.exec(raw) : null;
    const content = raw.slice(1);
    if (header) {
      next = { old: firstNumber(header[1], header[2]), new: firstNumber(header[3], header[4]) };
      lines = [];
      hunks.push({ ...next, heading: header[5] ?? "", lines });
    } else if (raw.startsWith("diff ")) {
      lines = undefined;
    } else if (raw.startsWith("+")) {
      lines?.push(added(content));
    } else if (raw.startsWith("-")) {
      lines?.push({ key: String(next.old), kind: "removed", text: content, old: next.old++ });
    } else if (raw.startsWith(" ")) {
      lines?.push(sameLine(content, next.old++, next.new++));
    } else if (raw.startsWith("\\")) {
      const last = lines?.at(-1);
      if (last) last.unended = true;
    }
  }
  return { hunks, blobs: /^index (\S+)/m.exec(text)?.[1] ?? "" };
}

export function sameLine(text: string, oldNumber: number, newNumber: number): Line {
  return { key: String(oldNumber), kind: "same", text, old: oldNumber, new: newNumber };
}

/** A side with no lines in a hunk names the line before it. */
function firstNumber(start: string | undefined, count: string | undefined): number {
  return Number(start) + (count === "0" ? 1 : 0);
}
