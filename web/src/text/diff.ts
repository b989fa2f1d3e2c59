import { diffArrays } from "diff";
import type { Edit } from "../api/types";

export interface DiffLine {
  kind: "added" | "removed" | "same" | "hunk";
  text: string;
  /** In the old file for a removed line, and otherwise in the new one. An edit by replacement has none. */
  number?: number;
}

/** Past this many changed lines, an edit is shown as one text replacing the other. */
const MOST_CHANGES = 500;

export function patchLines(patch: string): DiffLine[] {
  const lines: DiffLine[] = [];
  let [oldNumber, newNumber] = [1, 1];
  // What comes before the first hunk is the file's header.
  for (const line of splitLines(patch.slice(Math.max(0, patch.search(/^@@/m))))) {
    const hunk = /^@@(?: -(\d+)\S* \+(\d+))?/.exec(line);
    const text = line.slice(1);
    if (hunk) {
      [oldNumber, newNumber] = [Number(hunk[1] ?? oldNumber), Number(hunk[2] ?? newNumber)];
      lines.push({ kind: "hunk", text: line });
    } else if (line.startsWith("+")) {
      lines.push({ kind: "added", text, number: newNumber++ });
    } else if (line.startsWith("-")) {
      lines.push({ kind: "removed", text, number: oldNumber++ });
    } else if (!line.startsWith("\\")) {
      oldNumber++;
      lines.push({ kind: "same", text, number: newNumber++ });
    }
  }
  return lines;
}

export function editLines(edit: Edit): DiffLine[] {
  if (edit.diff) return patchLines(edit.diff);
  const [before, after] = [splitLines(edit.old ?? ""), splitLines(edit.new ?? "")];
  const changes = diffArrays(before, after, { maxEditLength: MOST_CHANGES }) ?? [
    { value: before, added: false, removed: true },
    { value: after, added: true, removed: false },
  ];
  return changes.flatMap(({ value, added, removed }) => {
    const changed = added ? "added" : "removed";
    return value.map((text): DiffLine => ({ kind: added || removed ? changed : "same", text }));
  });
}

export function countChanges(lines: DiffLine[]): { additions: number; deletions: number } {
  const count = (kind: DiffLine["kind"]) => lines.filter((line) => line.kind === kind).length;
  return { additions: count("added"), deletions: count("removed") };
}

function splitLines(text: string): string[] {
  return text === "" ? [] : text.replace(/\n$/, "").split("\n");
}
