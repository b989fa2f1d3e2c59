import { expect, test } from "vitest";
import type { BlockEvent } from "../api/types";
import { rowIndexOf, rowsOf } from "./rows";

function fold(events: Omit<BlockEvent, "seq" | "time">[], verbose = false) {
  const numbered = events.map((event, index) => ({
    ...event,
    seq: index + 1,
    time: new Date(index * 1000).toISOString(),
  }));
  return rowsOf({ events: numbered, live: [] }, verbose);
}

test("a call, its request and its result are one row", () => {
  const rows = fold([
    { type: "tool_call", call_id: "c" },
    { type: "request", call_id: "c", request_id: "r", kind: "permission" },
    { type: "request_resolved", request_id: "r", outcome: "allow" },
    { type: "notice" },
    { type: "tool_result", call_id: "c" },
  ]);
  expect(rows).toMatchObject([{ key: 1, outcome: "allow", result: { seq: 5 } }, { key: 4 }]);
  expect([2, 4, 5].map((seq) => rowIndexOf(rows, seq))).toEqual([0, 1, 0]);
});

test("a result whose call is on an earlier page has a row of its own", () => {
  expect(fold([{ type: "tool_result", call_id: "c" }])).toMatchObject([{ result: { seq: 1 } }]);
});

test.each([{ type: "result" }, { type: "divider", outcome: "interrupted" }] as const)(
  "a call is not left running after a $type",
  (end) => {
    expect(fold([{ type: "tool_call", call_id: "c" }, end])[0]).toMatchObject({ abandoned: true });
  },
);

test("a result knows how long its turn took, and whether its text was said", () => {
  const rows = fold([
    { type: "user" },
    { type: "text", text: "Hi" },
    { type: "result" },
    { type: "user" },
    { type: "result" },
  ]);
  expect([rows[2], rows[4]]).toMatchObject([
    { tookMs: 2000, unsaid: false },
    { tookMs: 1000, unsaid: true },
  ]);
});

test("stderr and raw lines are shown only when asked for", () => {
  expect([false, true].map((verbose) => fold([{ type: "stderr" }, { type: "raw" }], verbose).length)).toEqual([0, 2]);
});

test("only the first row of a message that went back to the queue is marked", () => {
  const rows = fold([
    { type: "user", message_id: "m" },
    { type: "notice", outcome: "returned", message_ids: ["m"] },
    { type: "user", message_id: "m" },
  ]);
  expect(rows.map((row) => "event" in row && row.missed)).toEqual(["returned", undefined]);
});

test("each built-in subagent's rows lie under the call that began it", () => {
  const rows = fold([
    { type: "user", message_id: "m" },
    { type: "text", text: "Its call is on an earlier page", parent_call_id: "gone" },
    { type: "tool_call", call_id: "a" },
    { type: "tool_call", call_id: "b" },
    { type: "tool_call", call_id: "inner", parent_call_id: "a" },
    { type: "text", text: "From b", parent_call_id: "b" },
    { type: "text", text: "From inner", parent_call_id: "inner" },
    { type: "request_resolved" },
    { type: "result" },
  ]);
  expect(rows.map((row) => "event" in row && `${row.key}:${row.depth}`).join(" ")).toBe(
    "1:0 2:1 3:0 5:1 7:2 4:0 6:1 9:0",
  );
  expect([4, 7, 8].map((seq) => rows[rowIndexOf(rows, seq)]?.key)).toEqual([4, 7, 7]);
  expect(rows.at(-1)).toMatchObject({ unsaid: true });
});

test("a denied call has its reason", () => {
  const rows = fold([
    { type: "request", request_id: "r", kind: "permission" },
    { type: "request_resolved", request_id: "r", outcome: "deny", text: "Not there" },
  ]);
  expect(rows).toMatchObject([{ outcome: "deny", reason: "Not there" }]);
});
