import { expect, test } from "vitest";
import type { Block } from "../api/types";
import { RecentLeases } from "./recent";
import { describeRest, groupSubagents } from "./tree";

test("the eight transcripts that were opened last are kept, until the view closes", () => {
  const held = new Set<string>();
  const recent = new RecentLeases((id) => {
    held.add(id);
    return { release: () => held.delete(id) };
  });
  for (const id of "abcdefghaij") recent.touch(id);
  expect([...held].join("")).toBe("adefghij");
  recent.releaseAll();
  expect(held.size).toBe(0);
});

test("subagents are grouped by how they stand, each group by depth", () => {
  const block = (name: string, state: Block["state"], depth: number) => ({ name, state, depth, meta: {} }) as Block;
  const groups = groupSubagents([
    block("deep", "running", 3),
    block("done", "idle", 1),
    block("lead", "waiting", 1),
    block("asking", "needs_input", 2),
    { ...block("limited", "idle", 1), limited: "held" },
  ]);
  expect(groups).toMatchObject({
    running: [{ name: "asking" }, { name: "deep" }],
    waiting: [{ name: "lead" }],
    cut: [{ name: "limited" }],
    finished: [{ name: "done" }],
  });
  expect(describeRest(groups)).toBe("1 waiting, 1 interrupted, 1 idle");
});
