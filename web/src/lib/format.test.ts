import { expect, test } from "vitest";
import { formatDuration, formatSpend } from "./format";

test.each([
  [{ cost_usd: null }, "1.5K tok"],
  [{ cost_usd: 1234.5 }, "$1,234.50"],
  [{ cost_usd: 0.00105 }, "$0.001"],
  [{ cost_usd: 0.00000002 }, "$0.00000002"],
  [{ cost_usd: 0.5, estimated: true, incomplete: true }, "~$0.50+"],
])("%j is spent as %s", (cost, expected) => {
  expect(
    formatSpend({ input_tokens: 1000, output_tokens: 500, cache_read_tokens: 0, cache_write_tokens: 0, ...cost }),
  ).toBe(expected);
});

test("durations are short, and never negative when clocks differ", () => {
  expect([-5000, 59_999, 61_000, 3_720_000].map(formatDuration)).toEqual(["0s", "59s", "1m 01s", "1h 02m"]);
});
