import { expect, test } from "vitest";
import { commandOf, describeDenials, questionOf, summarize } from "./tools";

test.each([
  [{ name: "shell", tool_kind: "command", subject: "make\nmake test" }, "Run", "make"],
  [{ name: "cat", tool_kind: "read", subject: "/p/a.go", input: { path: "other" } }, "Read", "a.go"],
  [{ name: "mcp__docs__find", tool_kind: "other", subject: "knots" }, "docs: find", "knots"],
  [{ name: "shell", input: { command: "make", timeout: 5 } }, "shell", "make"],
  [{ name: "shell", input: null }, "shell", ""],
] as const)("%j is shown as %s %s", (call, label, subject) => {
  expect(summarize(call, "/p")).toMatchObject({ label, subject });
});

test("a request asks by its kind, or else by its tool's name", () => {
  expect(questionOf({ tool: "shell", tool_kind: "command" })).toBe("Allow this command?");
  expect(questionOf({ tool: "shell" })).toBe("Allow shell?");
});

test("a command to approve is whole, though its subject is cut", () => {
  const input = { command: "true; rm -r data" };
  expect(commandOf({ tool_kind: "command", subject: "true; …", input })).toBe(input.command);
  expect(commandOf({ tool_kind: "other", input })).toBeUndefined();
});

test("a denial is named by its kind and subject, or else by its tool and input", () => {
  expect(describeDenials([{ tool: "shell", tool_kind: "command", subject: "make", input: { why: "to build" } }])).toBe(
    "Run make",
  );
  expect(describeDenials([{ tool: "save", input: { path: "/p/note.txt" } }], "/p")).toBe("save note.txt");
});
