import { expect, test } from "vitest";
import { isNear, windowLabel } from "./windows";

test.each([
  ["five_hour", "5-hour"],
  ["seven_day", "Weekly"],
  ["seven_day_opus", "Weekly (opus)"],
  ["17_day", "17-day"],
  ["extra_usage", "extra usage"],
])("the window %s is called %s", (name, label) => {
  expect(windowLabel(name)).toBe(label);
});

test("a window that has reset since its report warns of nothing", () => {
  const resets_at = "2030-01-01T03:00:00Z";
  const window = { window: "five_hour", used: 0.9, resets_at, reported_at: "2030-01-01T01:00:00Z" };
  expect(isNear(window, Date.parse(resets_at) - 1)).toBe(true);
  expect(isNear(window, Date.parse(resets_at))).toBe(false);
  expect(isNear({ ...window, used: 0.5 }, 0)).toBe(false);
});
