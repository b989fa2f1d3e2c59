import { expect, test } from "vitest";
import { editLines, patchLines } from "./diff";
import { pieces } from "./pieces";

test("a patch is numbered, and content that looks like a header is content", () => {
  const patch =
    "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -7,2 +9,2 @@\n same\n--- old\n+++ new\n\\ No newline at end of file\n";
  expect(patchLines(patch).slice(1)).toEqual([
    { kind: "same", text: "same", number: 9 },
    { kind: "removed", text: "-- old", number: 8 },
    { kind: "added", text: "++ new", number: 10 },
  ]);
});

test("an edit too large to compare is one text replacing the other", () => {
  const lines = (word: string) => Array.from({ length: 2000 }, (_, index) => word + index).join("\n");
  const kinds = editLines({ path: "x", old: lines("a"), new: lines("b") }).map(({ kind }) => kind);
  expect(kinds).toEqual([...Array(2000).fill("removed"), ...Array(2000).fill("added")]);
});

test.each([
  ["", []],
  ["a\nb", ["a\nb"]],
  ["a\nb\nc\nd\ne", ["a\nb\n", "c\nd\n", "e"]],
  ["ab\ncdefghij", ["ab\n", "cdefg", "hij"]],
  ["abcd😀e", ["abcd", "😀e"]],
])("%j is cut into %j", (text, expected) => {
  expect([...pieces(text, { characters: 5, lines: 2 })]).toEqual(expected);
});
