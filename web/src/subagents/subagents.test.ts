import { expect, test } from "vitest";
import type { Block } from "../api/types";
import { RecentLeases } from "./recent";
import { groupSubagents } from "./tree";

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

test("subagents are grouped as running, waiting and finished, each by depth", () => {
  const block = (name: string, state: Block["state"], depth: number) => ({ name, state, depth }) as Block;
  const groups = groupSubagents([
    block("deep", "running", 3),
    block("done", "idle", 1),
    block("lead", "waiting", 1),
    block("asking", "needs_input", 2),
  ]);
  expect(groups).toMatchObject({
    running: [{ name: "asking" }, { name: "deep" }],
    waiting: [{ name: "lead" }],
    finished: [{ name: "done" }],
  });
});
