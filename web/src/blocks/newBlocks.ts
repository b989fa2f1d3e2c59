import type { Agent, Capabilities, NewBlock } from "../api/types";

const LONGEST_TITLE = 60;
/** As much of a prompt as goes to name a branch. */
const LONGEST_HINT = 500;

interface Task {
  prompt: string;
  name: string;
  subagents: boolean;
  worktree: boolean;
  base: string;
  branch: string;
}

const beginning = (text: string, length: number) => [...text.slice(0, 2 * length)].slice(0, length).join("");

function titleOf(prompt: string): string {
  const line = (prompt.trim().split("\n", 1)[0] ?? "").replace(/\s+/g, " ").trim();
  const title = beginning(line, LONGEST_TITLE);
  return title === line ? title : `${title.trim()}…`;
}

/** The block to make for each agent. The others share the first one's place, mode and cap, but not its model or tools. */
export function requestsFor(task: Task, first: NewBlock, can: Capabilities | undefined, others: Agent[]): NewBlock[] {
  const { cwd, worker, permission_mode, max_cost_usd, continue_after_limit } = first;
  const requests: NewBlock[] = [
    { ...first, subagents: (can?.mcp && task.subagents) || undefined },
    ...others.map(({ name, capabilities }) => ({
      agent: name,
      cwd,
      worker,
      permission_mode,
      continue_after_limit,
      max_cost_usd: capabilities.cost ? max_cost_usd : undefined,
      subagents: (capabilities.mcp && task.subagents) || undefined,
    })),
  ];
  const several = others.length > 0;
  const title = task.name || titleOf(task.prompt);
  const words = beginning((task.name || task.prompt).trim(), LONGEST_HINT);
  return requests.map((request) => ({
    ...request,
    [task.name ? "name" : "name_hint"]: several ? `${title} (${request.agent})`.trim() : title,
    ...(task.worktree && {
      worktree: true,
      base: task.base.trim() || undefined,
      branch: (!several && task.branch.trim()) || undefined,
      branch_hint: several && words ? `${request.agent} ${words}` : words,
    }),
  }));
}
