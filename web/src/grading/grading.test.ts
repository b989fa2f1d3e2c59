import { expect, test } from "vitest";
import type { Comparison } from "../api/types";
import { splitPatch } from "./patchFiles";
import { type CheckFields, NO_PLAN, requestOf } from "./plan";
import { findingOf, formatRate } from "./words";

const check: CheckFields = { kind: "equals", text: "{{a}}", path: "", content: "", agent: "codex", model: "" };

test("a batch that asks for no grading is sent as it was", () => {
  const settings = { agent: "claude", model: "opus", permission_mode: "bypass" } as const;
  expect(requestOf(NO_PLAN, settings)).toEqual({ defaults: settings });
});

test("other arms inherit neither the model nor the name of the first", () => {
  const rivals = ["codex", "codex"].map((agent) => ({ agent, model: "" }));
  expect(requestOf({ ...NO_PLAN, rivals }, { agent: "claude", model: "opus", effort: "high" })).toEqual({
    defaults: { agent: "claude" },
    arms: [
      { name: "claude:opus", agent: "claude", model: "opus", effort: "high" },
      { name: "codex", agent: "codex" },
      { name: "codex (2)", agent: "codex" },
    ],
  });
});

test("graded work that may write gets a copy, unless the person says otherwise", () => {
  const plan = { ...NO_PLAN, checks: [check] };
  expect(requestOf(plan, {}).defaults).toEqual({ checks: [{ template: true, equals: "{{a}}" }] });
  expect(requestOf(plan, { permission_mode: "accept_edits" }).defaults?.copy).toBe(true);
  expect(requestOf({ ...plan, tree: "shared" }, { permission_mode: "bypass" }).defaults?.copy).toBeUndefined();
});

test("a rate is never rounded to all or none", () => {
  expect([0, 0.0001, 2 / 3, 0.9999, 1].map(formatRate)).toEqual(["0%", "0.1%", "66.7%", "99.9%", "100%"]);
});

test("only a difference beyond the noise is called better or worse", () => {
  const found = { a: "x", b: "y", items: 9, difference: -0.5, within_noise: false } as Comparison;
  expect(findingOf(found)).toBe("y is worse than x, on 9 items");
  expect(findingOf({ ...found, within_noise: true })).toBe("y against x: within the noise, on 9 items");
});

test("a patch is split at its files, and not at lines that only look like them", () => {
  const hunks = "@@ -0,0 +1 @@\n+diff --git a/x b/x\rdiff --git a/y b/y\n";
  const patch = `diff --git a/a b b/a b\n+++ b/a b\n${hunks}diff --git a/old b/new\nrename from old\n[It is cut.]\n`;
  expect(splitPatch(patch)).toEqual({
    files: [
      { path: "a b", hunks },
      { path: "old → new", hunks: "" },
    ],
    note: "It is cut.",
  });
});
