import {
  Bot,
  FilePen,
  FileText,
  Globe,
  ListChecks,
  type LucideIcon,
  Search,
  SquareTerminal,
  Timer,
  Wrench,
} from "lucide-preact";
import type { BlockEvent } from "../api/types";
import { firstLine, formatList } from "../lib/format";

// Every agent has its own names for its tools, so a call is shown by the kind and the subject that its driver gave it.

type Call = Pick<BlockEvent, "tool_kind" | "subject" | "name" | "tool" | "input" | "edits">;

const KINDS: Partial<Record<string, { icon: LucideIcon; label: string; question: string }>> = {
  command: { icon: SquareTerminal, label: "Run", question: "Allow this command?" },
  read: { icon: FileText, label: "Read", question: "Allow reading this?" },
  edit: { icon: FilePen, label: "Edit", question: "Allow this edit?" },
  search: { icon: Search, label: "Search", question: "Allow this search?" },
  fetch: { icon: Globe, label: "Fetch", question: "Allow fetching this?" },
  subagent: { icon: Bot, label: "Subagent", question: "Allow this subagent?" },
  plan: { icon: ListChecks, label: "Planning", question: "Allow this planning step?" },
  timer: { icon: Timer, label: "Timer", question: "Allow this timer?" },
};

export function fieldsOf(input: unknown): Record<string, unknown> {
  return typeof input === "object" && input !== null ? (input as Record<string, unknown>) : {};
}

/** The whole of a call's command. Its subject may be only the beginning. */
export function commandOf({ tool_kind, input }: Call): string | undefined {
  if (tool_kind !== "command") return undefined;
  const { command } = fieldsOf(input);
  if (Array.isArray(command)) return command.join(" ");
  return typeof command === "string" ? command : undefined;
}

/** A call in one line. One of no known kind goes by its tool's name. */
export function summarize(call: Call, cwd: string): { icon: LucideIcon; label: string; subject: string } {
  const name = toolName(call.name ?? call.tool);
  const { icon, label } = KINDS[call.tool_kind ?? ""] ?? { icon: Wrench, label: name };
  const short = (text: string) => (cwd ? firstLine(text).replaceAll(`${cwd}/`, "") : firstLine(text));
  return { icon, label, subject: subjectsOf(call).map(short).join(", ") };
}

function subjectsOf({ tool_kind, subject, input, edits }: Call): string[] {
  if (edits?.length) return [...new Set(edits.map(({ path }) => path))];
  if (tool_kind) return subject ? [subject] : [];
  // Events from before there were kinds have only their input.
  return Object.values(fieldsOf(input)).filter((value): value is string => typeof value === "string" && value !== "");
}

/** What a request for permission asks. */
export function questionOf({ tool_kind, tool }: Call): string {
  return KINDS[tool_kind ?? ""]?.question ?? `Allow ${toolName(tool)}?`;
}

/** The calls that were refused because nobody could approve them. */
export function describeDenials(denied: NonNullable<BlockEvent["denied"]>, cwd = ""): string {
  const calls = denied.map((call) => summarize(call, cwd));
  return formatList(calls.map(({ label, subject }) => `${label} ${subject}`.trim()));
}

/** `mcp__server__tool` as "server: tool". */
export function toolName(name = "Tool"): string {
  return name.replace(/^mcp__(.+?)__/, "$1: ");
}
