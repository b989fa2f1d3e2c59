// The server speaks to programs. Here what it says is put into the words of the forms.

/** The label of each of the API's fields that a person can fill in. */
const LABELS: Record<string, string> = {
  agent: "Agent",
  allowed_tools: "Allowed tools",
  attachments: "Attachments",
  base: "Base",
  branch: "Branch",
  checks: "Check",
  concurrency: "At a time",
  copy: "Each run works in",
  cwd: "Directory",
  effort: "Effort",
  max_cost_usd: "Cost cap (USD)",
  mcp_servers: "MCP servers",
  model: "Model",
  name: "Name",
  names: "Names",
  path: "Directory",
  permission_mode: "Permissions",
  prompt: "Prompt",
  q: "Search",
  repeats: "Repeats",
  setup: "Set-up command",
  system_prompt: "System prompt",
  text: "Message",
  timeout: "Timeout for each",
  url: "URL",
  worker: "Worker",
  worktree: "Own git worktree",
};

const PHRASES: [pattern: RegExp, replacement: string][] = [
  [/^expected array length <= (\d+)/, "at most $1 are allowed"],
  [/^expected length <= (\d+)/, "at most $1 characters are allowed"],
  [/^expected (?:number|integer) >= (\S+)/, "must be at least $1"],
  [/^expected (?:number|integer) <= (\S+)/, "must be at most $1"],
  [/^expected integer/, "must be a whole number"],
  [/\bmax_cost_usd\b/g, "cost cap"],
  [/\baccept_edits\b/g, "“Accept edits”"],
  [/\brefuses bypass\b/g, "refuses “Never ask”"],
];

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it is for.
const TERMINAL_CODE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][A-Z\d])/g;

/** Drops the codes that would colour a terminal, or move its cursor. */
export function withoutColours(output: string): string {
  return output.replace(TERMINAL_CODE, "");
}

/** An error of the server, an agent or a provider, as a sentence for a person. */
export function plainly(message: string): string {
  return PHRASES.reduce((text, [from, to]) => text.replace(from, to), unwrap(withoutColours(message)));
}

/** Puts a provider's message in place of the JSON that it came in. */
function unwrap(text: string): string {
  const [start, end] = [text.search(/[[{]\s*["{]/), Math.max(text.lastIndexOf("}"), text.lastIndexOf("}]") + 1) + 1];
  try {
    const inner = messageIn(JSON.parse(text.slice(start, end)));
    return inner ? text.slice(0, start) + unwrap(inner) + text.slice(end) : text;
  } catch {
    return text;
  }
}

function messageIn(value: unknown): string | undefined {
  if (typeof value === "string") return value;
  if (typeof value !== "object" || value === null) return undefined;
  const { error, message, detail, 0: first } = value as Record<string, unknown>;
  return messageIn(message) ?? messageIn(error) ?? messageIn(detail) ?? messageIn(first);
}

export interface Complaint {
  /** The label of the field that it is about, if any. */
  label?: string;
  /** Which of the field's entries it is about, from 0. */
  entry?: number;
  text: string;
}

/** Reads a refusal such as `items[0]: cwd: /x does not exist`. An item's number is kept only past the first. */
export function complaintOf(detail: string): Complaint {
  const [, index = "0", arm, field = "", entry, rest = ""] =
    /^(?:items\[(\d+)\][:.] ?|defaults[:.] ?)?(?:in the arm "(.*?)": )?(\w+)(?:\[(\d+)\][.\w]*)?: (.+)$/s.exec(
      detail,
    ) ?? [];
  if (!Object.hasOwn(LABELS, field)) return { text: plainly(detail) };
  const isCheck = field === "checks" && entry !== undefined;
  const label = isCheck ? `Check ${Number(entry) + 1}` : LABELS[field];
  const where = [index !== "0" && `item ${Number(index) + 1}`, !isCheck && arm].filter(Boolean).join(", ");
  // The form has no names for the parts of a check.
  const problem = isCheck ? rest.replace(/^[\w.]+: /, "") : rest;
  return { label, entry: entry ? Number(entry) : undefined, text: plainly(problem) + (where && ` (${where})`) };
}

export function sentenceOf({ label, text }: Complaint): string {
  return label ? `${label}: ${text}` : capitalized(text);
}

/** Words that begin the server's refusals. Any other may be a name, such as a branch's, whose case matters. */
const OPENING = /^(?:an?|another|cannot|its?|no|nothing|only|some|that|the|there|these|this|two)(?= )/;

export function capitalized(refusal: string): string {
  return refusal.replace(OPENING, (word) => word.charAt(0).toUpperCase() + word.slice(1));
}
