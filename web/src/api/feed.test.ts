import { expect, test } from "vitest";
import { Feed } from "./feed";
import type { Block } from "./types";

test("a patch replaces whole fields of the block that the link last gave, and a whole block replaces all", () => {
  const feed = new Feed();
  const first = {
    id: "a",
    name: "one",
    answered_by: "m",
    reason: { code: "stalled" },
    meta: { x: 1 },
  } as unknown as Block;
  feed.apply({ type: "blocks", changed: [first] });
  feed.apply({ type: "blocks", patched: [{ id: "a", name: "two" }] });
  expect(feed.apply({ type: "blocks", patched: [{ id: "a", reason: null, meta: { y: 2 } }] })).toEqual([
    { id: "a", name: "two", answered_by: "m", reason: null, meta: { y: 2 } },
  ]);
  expect(first.name).toBe("one");

  feed.apply({ type: "blocks", changed: [{ id: "a", name: "three" } as Block] });
  expect(feed.apply({ type: "blocks", patched: [{ id: "a" }] })).toEqual([{ id: "a", name: "three" }]);
});
