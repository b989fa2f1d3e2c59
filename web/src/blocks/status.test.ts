import { expect, test } from "vitest";
import type { BackgroundTask, Block } from "../api/types";
import { isUnread, statusOf } from "./status";

const because = (code: string) => ({ code, message: "", until: null });
const lost = (cut: boolean) => [{ status: "lost", cut } as BackgroundTask];

test.each<[string, Partial<Block>]>([
  ["New", {}],
  ["Working", { state: "running", result: { status: "error", text: "" } }],
  ["Working", { state: "running", reason: because("from_a_newer_server") }],
  ["Stalled", { state: "running", reason: because("stalled") }],
  ["Rate-limited", { state: "running", reason: because("rate_limited") }],
  ["Needs you", { state: "needs_input", reason: because("stalled") }],
  ["Waiting", { state: "waiting" }],
  ["Queued", { state: "queued", reason: because("queued") }],
  ["Failed", { result: { status: "error", text: "" } }],
  ["Timed out", { state: "done", result: { status: "timeout", text: "" } }],
  ["Done", { result: { status: "ok", text: "" }, meta: { "session:was_interrupted": true } }],
  ["Interrupted", { result: { status: "interrupted", text: "" } }],
  ["Interrupted", { pending: 1, meta: { "session:was_interrupted": true } }],
  ["Interrupted", { last_seq: 1, tasks: lost(true), meta: { "session:was_interrupted": true } }],
  ["Ready", { last_seq: 1, tasks: lost(false), meta: { "session:was_interrupted": true } }],
  ["Ready", { last_seq: 4 }],
  ["1 denied", { state: "done", result: { status: "ok", text: "", denied: [{ tool: "Write", input: {} }] } }],
  ["Rate-limited", { pending: 1, reason: because("rate_limited") }],
  ["Scheduled", { state: "queued", busy_since: null, pending: 1, reason: because("scheduled") }],
])("%s: %j", (label, fields) => {
  expect(statusOf({ state: "idle", meta: {}, last_seq: 0, ...fields } as Block).label).toBe(label);
});

test("the loss of an idle process is nothing to read, but what came before it is", () => {
  const seenTo = (seq: number) =>
    ({ state: "idle", last_seq: 9, meta: { "session:was_interrupted": true, "ui:seen_seq": seq } }) as unknown as Block;
  expect(isUnread(seenTo(8))).toBe(false);
  expect(isUnread(seenTo(7))).toBe(true);
});
