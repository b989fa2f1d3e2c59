import type { Diff, FileDiff } from "../api/types";
import { baseName } from "../lib/format";
import type { Tone } from "../ui/feedback";
import { type Patch, parsePatch } from "./patch";

export interface ChangedFile extends FileDiff, Patch {
  /** Whether there may be lines that the patch leaves out. */
  expandable: boolean;
}

export interface ReadDiff extends Diff {
  files: ChangedFile[];
}

const LABELS = {
  added: { letter: "A", tone: "green" },
  modified: { letter: "M", tone: "amber" },
  deleted: { letter: "D", tone: "red" },
  renamed: { letter: "R", tone: "blue" },
  conflict: { letter: "!", tone: "red" },
} as const satisfies Record<string, { letter: string; tone: Tone }>;

const [FILE, EXECUTABLE, LINK, SUBMODULE] = ["100644", "100755", "120000", "160000"];
const KINDS: Record<string, string> = {
  [FILE]: "a file",
  [EXECUTABLE]: "an executable file",
  [LINK]: "a symbolic link",
  [SUBMODULE]: "a submodule",
};

/** Files that tools write, and nobody reads. */
const GENERATED = /^(?:package-lock\.json|pnpm-lock\.yaml|go\.sum)$|\.lock$|\.min\.(?:js|css)$/;

/** Reads a diff, with its files in the order of their directories. What is as it was `before` stays the same object. */
export function readDiff(diff: Diff, before?: ReadDiff): ReadDiff {
  const known = new Map(before?.files.map((file) => [file.path, file]));
  const read = diff.files.map((next) => {
    const file = known.get(next.path);
    const same = file && file.digest === next.digest && file.conflict === next.conflict && file.patch === next.patch;
    return same ? file : changedFile(next);
  });
  const byDirectory = Map.groupBy(read, ({ path }) => directoryOf(path));
  const files = [...byDirectory.keys()].sort().flatMap((directory) => byDirectory.get(directory) ?? []);
  const unchanged = files.length === before?.files.length && files.every((file, index) => file === before.files[index]);
  return unchanged && !diff.truncated ? before : { ...diff, files };
}

function changedFile(diff: FileDiff): ChangedFile {
  const isPlain = [diff.old_mode, diff.new_mode].every((mode) => mode === FILE || mode === EXECUTABLE);
  return { ...diff, ...parsePatch(diff.patch), expandable: isPlain && !diff.truncated };
}

export function directoryOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

export function isGenerated({ path }: ChangedFile): boolean {
  return GENERATED.test(baseName(path));
}

export function labelOf(file: ChangedFile) {
  const label = file.conflict ? "conflict" : file.status;
  return { label, ...LABELS[label] };
}

/** What has happened to a file that its lines do not show. */
export function notesOn(file: ChangedFile): string[] {
  const { old_path, binary, too_large, empty, truncated, conflict, submodule, hunks } = file;
  const isSame = hunks.length === 0 && !binary && !truncated;
  const notes = [
    conflict && "A conflict is left to resolve here.",
    old_path && `Renamed from ${old_path}${isSame ? ", with the same content" : ""}.`,
    noteOnMode(file),
    submodule && `In the submodule ${submodule}.`,
    empty && "An empty file.",
    binary && "A binary file.",
    too_large && "A text file of over 2 MiB, which is too large to show.",
    truncated &&
      !too_large &&
      (hunks.length > 0 ? "Only its first changes are shown." : "The diff is too large to show this file."),
  ];
  return notes.filter((note) => typeof note === "string" && note !== "") as string[];
}

function noteOnMode({ old_mode: before, new_mode: after }: ChangedFile): string | undefined {
  if (before === FILE && after === EXECUTABLE) return "Made executable.";
  if (before === EXECUTABLE && after === FILE) return "No longer executable.";
  if (before && after && before !== after) return `Was ${KINDS[before]}, and is now ${KINDS[after]}.`;
  const mode = after ?? before ?? FILE;
  const goesWithoutSaying = mode === FILE || (mode === EXECUTABLE && before);
  return goesWithoutSaying ? undefined : `This is ${KINDS[mode]}.`;
}
