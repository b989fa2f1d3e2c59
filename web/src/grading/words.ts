import type { ArmReport, Comparison } from "../api/types";
import { formatDollars, formatDuration, plural } from "../lib/format";

/** What the server calls the one arm of a batch that was given none. */
export const UNNAMED_ARM = "default";

/** A rate is 0% or 100% only if it is exactly that. */
export function formatRate(rate: number): string {
  const tenths = Math.round(rate * 1000);
  return `${(rate > 0 && rate < 1 ? Math.min(Math.max(tenths, 1), 999) : tenths) / 10}%`;
}

/** A difference between two rates, in percentage points. */
export function formatPoints(difference: number): string {
  const points = Math.round(Math.abs(difference) * 1000) / 10;
  return points === 0 ? "0" : `${difference < 0 ? "−" : "+"}${points}`;
}

/** What there is to say of an arm besides its rate. */
export function factsOf(arm: ArmReport): string[] {
  const k = Object.keys(arm.pass_at_k).length;
  const facts = [
    `${arm.passes.toLocaleString("en")} of ${arm.trials.toLocaleString("en")} passed`,
    k > 1 && `pass@${k} ${formatRate(arm.pass_at_k[k] ?? 0)}`,
    arm.cost_usd && `${formatDollars(arm.cost_usd)} spent`,
    arm.cost_per_pass_usd && `${formatDollars(arm.cost_per_pass_usd)} a pass`,
    arm.judge_cost_usd && `${formatDollars(arm.judge_cost_usd)} on judges`,
    arm.mean_duration !== null && `${formatSeconds(arm.mean_duration)} a trial`,
    arm.ungraded && `${arm.ungraded.toLocaleString("en")} not graded`,
  ];
  return facts.filter((fact) => typeof fact === "string");
}

function formatSeconds(seconds: number): string {
  return seconds < 10 ? `${seconds.toFixed(1)}s` : formatDuration(seconds * 1000);
}

/** What a comparison shows, and no more than that. */
export function findingOf({ a, b, against, difference, within_noise, items }: Comparison): string {
  const own = b === UNNAMED_ARM ? "This batch" : b;
  const other = against ? `the earlier batch${a === b || a === UNNAMED_ARM ? "" : `'s ${a}`}` : a;
  if (difference === null) return `${own} and ${other} have no graded item in common`;
  if (within_noise) return `${own} against ${other}: within the noise, on ${plural(items, "item")}`;
  return `${own} is ${difference > 0 ? "better" : "worse"} than ${other}, on ${plural(items, "item")}`;
}
