import type { Block, LimitWindow } from "../api/types";
import type { Tone } from "../ui/feedback";

/** The share of a window from which a session warns of its end. */
const NEAR = 0.8;

/** A window's name in words: "seven_day_opus" is "Weekly (opus)". */
export function windowLabel(name: string): string {
  const [, count, unit, model] = /^(five|seven|\d+)_(minute|hour|day)(?:_(.+))?$/.exec(name) ?? [];
  if (!count) return name.replaceAll("_", " ");
  const span = `${count.replace("five", "5").replace("seven", "7")}-${unit}`.replace(/^7-day$/, "Weekly");
  return model ? `${span} (${model.replaceAll("_", " ")})` : span;
}

/** Whether what was reported of a window is known to be out of date. */
export function hasReset({ resets_at }: LimitWindow, now: number): boolean {
  return resets_at !== null && Date.parse(resets_at) <= now;
}

export function isNear(window: LimitWindow, now: number): boolean {
  return window.used >= NEAR && !hasReset(window, now);
}

export function toneOf(window: LimitWindow, now: number): Tone {
  if (!isNear(window, now)) return "blue";
  return window.used >= 1 ? "red" : "amber";
}

/** When the limit that stopped a session ends, if that is known and yet to come. */
export function resetOf({ reason, result }: Block, now: number): string | undefined {
  const until = reason?.code === "rate_limited" ? reason.until : result?.error?.until;
  return until && Date.parse(until) > now ? until : undefined;
}
