import { expect, test } from "vitest";
import type { Agent } from "../api/types";
import { requestsFor } from "./newBlocks";

const task = {
  prompt: " Fix  the login\nIt hangs.",
  name: "",
  subagents: true,
  worktree: true,
  base: " dev ",
  branch: "topic",
};
const first = { agent: "one", cwd: "/app", model: "large", permission_mode: "plan", max_cost_usd: 2 } as const;

test("one agent takes the branch that was typed, and a name from the prompt", () => {
  expect(requestsFor(task, first, undefined, [])).toMatchObject([
    { name_hint: "Fix the login", base: "dev", branch: "topic" },
  ]);
  expect(requestsFor({ ...task, worktree: false }, first, undefined, [])).toEqual([
    { ...first, name_hint: "Fix the login" },
  ]);
  expect(requestsFor({ ...task, prompt: "🧗".repeat(61) }, first, undefined, [])[0]?.name_hint).toBe(
    `${"🧗".repeat(60)}…`,
  );
});

test("further agents share the place and the mode, but no model, branch or setting that they lack", () => {
  const other = { name: "two", capabilities: { cost: false, mcp: false } } as Agent;
  expect(requestsFor(task, first, undefined, [other])[1]).toEqual({
    agent: "two",
    cwd: "/app",
    permission_mode: "plan",
    name_hint: "Fix the login (two)",
    worktree: true,
    base: "dev",
    branch_hint: "two Fix  the login\nIt hangs.",
  });
});
