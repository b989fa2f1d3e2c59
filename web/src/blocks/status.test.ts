import { expect, test } from "vitest";
import type { Block } from "../api/types";
import { statusOf } from "./status";

const because = (code: string) => ({ code, message: "", until: null });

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
  ["Rate-limited", { pending: 1, reason: because("rate_limited") }],
  ["Scheduled", { state: "queued", busy_since: null, pending: 1, reason: because("scheduled") }],
])("%s: %j", (label, fields) => {
  expect(statusOf({ state: "idle", meta: {}, last_seq: 0, ...fields } as Block).label).toBe(label);
});
