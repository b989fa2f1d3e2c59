import { effect } from "@preact/signals";
import { expect, test, vi } from "vitest";
import { since } from "./clock";

test("the clock ticks only while something reads it", () => {
  vi.useFakeTimers();
  const start = new Date().toISOString();
  const readings: number[] = [];
  expect(vi.getTimerCount()).toBe(0);

  const stop = effect(() => void readings.push(since(start, "second")));
  vi.advanceTimersByTime(2000);
  stop();
  expect(readings).toEqual([0, 1000, 2000]);
  expect(vi.getTimerCount()).toBe(0);
  vi.useRealTimers();
});
