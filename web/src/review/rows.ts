import { type Context, type Gap, stretchesOf } from "./context";
import { type ChangedFile, notesOn } from "./files";
import type { Line } from "./patch";
import type { Remark } from "./remarks";

/** The whole diff is one list of these, of which only those in view are in the page. A key is unique in its file. */
export type Row = { path: string; key: string } & (
  | { type: "file"; file: ChangedFile; open: boolean; remarks: number }
  | { type: "note"; text: string }
  | { type: "gap"; file: ChangedFile; gap: Gap }
  | { type: "line"; file: ChangedFile; run: Line[]; line: Line }
  | { type: "pair"; file: ChangedFile; run: Line[]; old?: Line; new?: Line }
  /** One that is `adrift` has no line in view, and quotes its code. */
  | { type: "remark"; remark: Remark; adrift: boolean }
  /** Heads the remarks on a file that the diff does not have. */
  | { type: "elsewhere" }
  | { type: "end" }
);

export interface Layout {
  sideBySide: boolean;
  isOpen(file: ChangedFile): boolean;
  contextOf(file: ChangedFile): Context | undefined;
}

export function rowsOf(files: ChangedFile[], remarks: Remark[], layout: Layout): Row[] {
  const byPath = Map.groupBy(remarks, ({ path }) => path);
  const rows = files.flatMap((file) => fileRows(file, byPath.get(file.path) ?? [], layout));
  for (const { path } of files) byPath.delete(path);
  for (const [path, strays] of byPath) {
    rows.push({ type: "elsewhere", path, key: "file" }, ...strays.map((remark) => remarkRow(remark, true)), end(path));
  }
  return rows;
}

function fileRows(file: ChangedFile, remarks: Remark[], layout: Layout): Row[] {
  const { path } = file;
  const open = layout.isOpen(file);
  const header: Row = { type: "file", path, key: "file", file, open, remarks: remarks.length };
  if (!open) return [header];

  const adrift = new Set(remarks);
  const byEnd = Map.groupBy(remarks, ({ misplaced, side, last }) => !misplaced && `${side} ${last}`);
  const code = codeRows(file, layout).flatMap((row) => {
    const here = remarks.length > 0 ? numbersOf(row).flatMap((number) => byEnd.get(number) ?? []) : [];
    for (const remark of here) adrift.delete(remark);
    return [row, ...here.map((remark) => remarkRow(remark, false))];
  });
  const text = notesOn(file).join(" ");
  const note: Row[] = text ? [{ type: "note", path, key: "note", text }] : [];
  return [header, ...note, ...[...adrift].map((remark) => remarkRow(remark, true)), ...code, end(path)];
}

function codeRows(file: ChangedFile, { sideBySide, contextOf }: Layout): Row[] {
  const { path } = file;
  // A file that is only added or only removed would leave one side empty.
  const paired = sideBySide && file.status !== "added" && file.status !== "deleted";
  const stretches = file.expandable ? stretchesOf(file.hunks, contextOf(file)) : file.hunks.map(({ lines }) => lines);
  return stretches.flatMap((run): Row[] => {
    if (!Array.isArray(run)) return [{ type: "gap", path, key: `gap ${run.old}`, file, gap: run }];
    if (!paired) return run.map((line) => ({ type: "line", path, key: line.key, file, run, line }));
    return pairsOf(run).map((pair) => ({
      type: "pair",
      path,
      key: (pair.old ?? pair.new)?.key ?? "",
      file,
      run,
      ...pair,
    }));
  });
}

/** Sets each removed line beside the line that takes its place. */
function pairsOf(run: Line[]): { old?: Line; new?: Line }[] {
  const pairs: { old?: Line; new?: Line }[] = [];
  let firstFree = 0;
  for (const line of run) {
    const free = pairs[firstFree];
    if (line.kind === "removed") {
      pairs.push({ old: line });
    } else if (line.kind === "added" && free) {
      free.new = line;
      firstFree++;
    } else {
      firstFree = pairs.push({ old: line.kind === "same" ? line : undefined, new: line });
    }
  }
  return pairs;
}

/** The lines in a row, such as "old 3". */
function numbersOf(row: Row): string[] {
  if (row.type === "pair") return [`old ${row.old?.old}`, `new ${row.new?.new}`];
  return row.type === "line" ? [`old ${row.line.old}`, `new ${row.line.new}`] : [];
}

function remarkRow(remark: Remark, adrift: boolean): Row {
  return { type: "remark", path: remark.path, key: `remark ${remark.id}`, remark, adrift };
}

function end(path: string): Row {
  return { type: "end", path, key: "end" };
}
