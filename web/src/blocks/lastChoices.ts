import type { PermissionMode } from "../api/types";
import { load, save } from "../lib/storage";

/** What New block remembers of a project: how to work, and nothing of the task. */
const USUAL = {
  agent: "",
  others: [] as string[],
  worker: "",
  model: "",
  effort: "",
  tools: "",
  mode: "default" as PermissionMode,
  cap: undefined as number | undefined,
  subagents: false,
  worktree: false,
  base: "",
};

type Choices = typeof USUAL;

const keyOf = (directory: string) => `choices:${directory.replace(/\/+$/, "")}`;

/** A project that is new here gets the agent that was last chosen anywhere. */
export function lastChoices(directory: string): Choices {
  return { ...USUAL, agent: load<string>("agent") ?? "", ...load<Partial<Choices>>(keyOf(directory)) };
}

export function rememberChoices(fields: Choices & { cwd: string }): void {
  save("agent", fields.agent);
  save(keyOf(fields.cwd), Object.fromEntries(Object.entries(fields).filter(([name]) => name in USUAL)));
}
