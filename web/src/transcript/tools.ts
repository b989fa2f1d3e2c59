import {
  Bot,
  FilePen,
  FileText,
  Globe,
  ListChecks,
  type LucideIcon,
  Search,
  SquareTerminal,
  Wrench,
} from "lucide-preact";
import type { BlockEvent } from "../api/types";
import { firstLine, formatList } from "../lib/format";

// Tools are told apart by the shape of their input, since every agent has its own names for them.

const SUBJECT_FIELDS: [field: string, icon: LucideIcon][] = [
  ["command", SquareTerminal],
  ["pattern", Search],
  ["query", Search],
  ["url", Globe],
  ["file_path", FileText],
  ["path", FileText],
  ["description", Wrench],
  ["prompt", Bot],
];

export function fieldsOf(input: unknown): Record<string, unknown> {
  return typeof input === "object" && input !== null ? (input as Record<string, unknown>) : {};
}

export function commandOf(input: unknown): string | undefined {
  const { command } = fieldsOf(input);
  if (Array.isArray(command)) return command.join(" ");
  return typeof command === "string" ? command : undefined;
}

export function todosOf(input: unknown): { text: string; status: unknown }[] | undefined {
  const { todos } = fieldsOf(input);
  if (!Array.isArray(todos)) return undefined;
  return todos
    .map(fieldsOf)
    .map((todo) => ({ text: String(todo.content ?? todo.description ?? ""), status: todo.status }));
}

/** What a call acts on, in one line, and an icon for its kind. */
export function summarize(
  { input, edits }: Pick<BlockEvent, "input" | "edits">,
  cwd: string,
): { icon: LucideIcon; subject: string } {
  const short = (text: string) => (cwd ? firstLine(text).replaceAll(`${cwd}/`, "") : firstLine(text));
  if (edits?.length) return { icon: FilePen, subject: [...new Set(edits.map((edit) => short(edit.path)))].join(", ") };

  const todos = todosOf(input);
  if (todos) {
    return {
      icon: ListChecks,
      subject: `${todos.filter(({ status }) => status === "completed").length} of ${todos.length} done`,
    };
  }

  const fields: Record<string, unknown> = { ...fieldsOf(input), command: commandOf(input) };
  if (Array.isArray(fields.tasks)) {
    return {
      icon: Bot,
      subject: fields.tasks
        .map(fieldsOf)
        .map((task) => short(String(task.name ?? task.prompt)))
        .join(", "),
    };
  }
  for (const [field, icon] of SUBJECT_FIELDS) {
    const value = fields[field];
    if (typeof value === "string") return { icon, subject: short(value) };
  }
  return { icon: Wrench, subject: "" };
}

/** The calls that were refused because nobody could approve them. */
export function describeDenials(denied: NonNullable<BlockEvent["denied"]>, cwd = ""): string {
  return formatList(denied.map(({ tool, input }) => `${toolName(tool)} ${summarize({ input }, cwd).subject}`.trim()));
}

/** `mcp__server__tool` as "server: tool". */
export function toolName(name = "Tool"): string {
  return name.replace(/^mcp__(.+?)__/, "$1: ");
}
