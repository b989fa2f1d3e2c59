import { describe, expect, test } from "vitest";
import type { FileDiff } from "../api/types";
import { highlightLines } from "../text/highlight";
import { type Range, stretchesOf } from "./context";
import { notesOn, readDiff } from "./files";
import { parsePatch } from "./patch";
import { rowsOf } from "./rows";
import { cutAt } from "./syntax";
import { changedWords } from "./words";

// The browsers have this, and Node 20 has not.
Map.groupBy ??= (items, keyOf) =>
  [...items].reduce((groups, item, index) => {
    const key = keyOf(item, index);
    return groups.set(key, [...(groups.get(key) ?? []), item]);
  }, new Map());

const HEADER = "diff --git a/a b/a\nindex 1a..2b 100644\n--- a/a\n+++ b/a\n";
const linesOf = (body: string) => parsePatch(`${HEADER}@@ -1,9 +1,9 @@\n${body}\n`).hunks[0]?.lines ?? [];

function diffOf(...files: Partial<FileDiff>[]) {
  const plain = { path: "a", status: "modified", old_mode: "100644", new_mode: "100644", patch: "" } as const;
  const counts = { additions: 0, deletions: 0, binary: false, truncated: false };
  return { base: "", truncated: false, files: files.map((file) => ({ ...plain, ...counts, ...file })) };
}

describe("a patch", () => {
  test("has no lines where git wrote only a header", () => {
    expect(parsePatch("diff --git a/a b/b\nsimilarity index 100%\nrename from a\nrename to b\n").hunks).toEqual([]);
  });

  test("keeps lines that look like a header, and drops the second header of a file that became a link", () => {
    const { hunks } = parsePatch(`${HEADER}@@ -1 +0,0 @@\n--- a\n${HEADER}@@ -0,0 +1 @@\n+++ b\n\\ No newline\n`);
    expect(hunks.flatMap(({ lines }) => lines)).toMatchObject([
      { kind: "removed", text: "-- a", old: 1 },
      { kind: "added", text: "++ b", new: 1, unended: true },
    ]);
  });

  test("gives a line a key that is its own, and holds when lines are added above", () => {
    const keys = linesOf(" a\n-b\n+}\n+}").map(({ key }) => key);
    expect(new Set(keys).size).toBe(4);
    expect(
      linesOf("+new\n a\n-b\n+}\n+}")
        .map(({ key }) => key)
        .slice(1),
    ).toEqual(keys);
  });
});

test.each([
  ["-let a = 1;\n+let a = 2;", [["1"], ["2"]]],
  ["-call(größe)\n+// Why.\n+call(größe, 2)", [[], [], [", 2"]]],
  ["-one thing\n+quite another", [[], []]],
  ["-same\r\n+same", [["\r"], []]],
])("the changed words of %j", (body, expected) => {
  const run = linesOf(body);
  expect(run.map((line) => changedWords(line, run).map((span) => line.text.slice(...span)))).toEqual(expected);
});

test("a comment keeps its colour over two lines, and a mark can cut it", () => {
  const [, second = []] = highlightLines("/* one\ntwo */", "js");
  const comment = (text: string) => [{ text, scope: "hljs-comment" }];
  expect(cutAt(second, [[1, 2]])).toEqual([comment("t"), comment("w"), comment("o */")]);
});

test("opened context has the numbers of both sides, and leaves the rest as gaps", () => {
  const { hunks } = parsePatch(`${HEADER}@@ -10,3 +10,4 @@ main\n+new\n 10\n 11\n 12\n`);
  const text = Array.from({ length: 15 }, (_, index) => String(index + 1));
  const shown = (...ranges: Range[]) =>
    stretchesOf(hunks, { text, ranges }).map((run) =>
      Array.isArray(run) ? run.map((line) => `${line.text}@${line.new}`).join() : run.length,
    );
  const hunk = "new@10,10@11,11@12,12@13";
  expect(shown()).toEqual([9, hunk, 3]);
  expect(shown([14, 99], [8, 10])).toEqual([7, "8@8,9@9", hunk, 1, "14@15,15@16"]);
});

test("side by side, a removed line faces its replacement", () => {
  const { files } = readDiff(diffOf({ patch: `${HEADER}@@ -1,4 +1,4 @@\n-a\n-b\n+A\n c\n-d\n+D\n+E\n` }));
  const rows = rowsOf(files, [], { sideBySide: true, isOpen: () => true, contextOf: () => undefined });
  const pairs = rows.flatMap((row) => (row.type === "pair" ? `${row.old?.text ?? ""}|${row.new?.text ?? ""}` : []));
  expect(pairs).toEqual(["a|A", "b|", "c|c", "d|D", "|E"]);
});

test("a diff that is read again keeps the files that have not changed", () => {
  const before = readDiff(diffOf({ path: "z/b", digest: "1" }, { path: "a", digest: "1" }));
  expect(readDiff(diffOf({ path: "z/b", digest: "1" }, { path: "a", digest: "1" }), before)).toBe(before);
  const after = readDiff(diffOf({ path: "z/b", digest: "2" }, { path: "a", digest: "1" }), before);
  expect(after.files.map((file, index) => file === before.files[index])).toEqual([true, false]);
});

test.each<[Partial<FileDiff>, string]>([
  [{ old_mode: "100755" }, "No longer executable."],
  [{ new_mode: "120000" }, "Was a file, and is now a symbolic link."],
  [{ old_mode: "160000", new_mode: "160000" }, "This is a submodule."],
  [{ submodule: "vendor/lib" }, "In the submodule vendor/lib."],
  [{ old_path: "b", binary: true }, "Renamed from b. A binary file."],
  [{ truncated: true }, "The diff is too large to show this file."],
])("%j is named for what it is", (file, note) => {
  expect(readDiff(diffOf(file)).files.flatMap(notesOn).join(" ")).toBe(note);
});
