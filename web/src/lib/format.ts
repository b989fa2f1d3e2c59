import type { Usage } from "../api/types";

export const DAY_MS = 86_400_000;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const fractionsOfCents = new Intl.NumberFormat("en", {
  style: "currency",
  currency: "USD",
  maximumSignificantDigits: 1,
});

export const formatCount = (count: number) => compact.format(count);

export function formatDollars(amount: number): string {
  return (amount > 0 && amount < 0.01 ? fractionsOfCents : dollars).format(amount);
}

export function totalTokens(usage: Usage): number {
  return usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
}

/** What was spent: dollars where they are known, else tokens, else nothing. */
export function formatSpend(usage: Usage | undefined): string {
  if (!usage) return "";
  if (usage.cost_usd)
    return `${usage.estimated ? "~" : ""}${formatDollars(usage.cost_usd)}${usage.incomplete ? "+" : ""}`;
  return totalTokens(usage) > 0 ? `${formatCount(totalTokens(usage))} tok` : "";
}

export function describeUsage(usage: Usage): string {
  return [
    `${formatCount(usage.input_tokens)} in`,
    `${formatCount(usage.output_tokens)} out`,
    `${formatCount(usage.cache_read_tokens)} cache read`,
    `${formatCount(usage.cache_write_tokens)} cache write`,
    usage.estimated && "cost estimated from prices",
    usage.incomplete && "a cut turn may have spent more",
  ]
    .filter(Boolean)
    .join(" · ");
}

export function formatDuration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  const padded = (value: number) => String(value % 60).padStart(2, "0");
  if (minutes === 0) return `${seconds}s`;
  return minutes < 60 ? `${minutes}m ${padded(seconds)}s` : `${Math.floor(minutes / 60)}h ${padded(minutes)}m`;
}

export function formatAgo(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / (24 * 60))}d ago`;
}

export function formatTime(time: string): string {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, { dateStyle: today ? undefined : "medium", timeStyle: "short" });
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1000)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

const MOST_LISTED = 8;

/** The first few of some names, and how many more there are. */
export function formatList(names: string[]): string {
  const more = names.length - MOST_LISTED;
  return names.slice(0, MOST_LISTED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

export function baseName(path: string): string {
  return path.split("/").findLast(Boolean) ?? path;
}

/** A path as seen from a directory that holds it; any other path as it is. */
export function relativeTo(directory: string, path: string): string {
  return path.startsWith(`${directory}/`) ? path.slice(directory.length + 1) : path;
}

export function firstLine(text: string): string {
  return text.trimStart().slice(0, 300).split("\n", 1)[0] ?? "";
}

/** A string as it is, and any other JSON value indented. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "");
}
