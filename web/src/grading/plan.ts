import type { Arm, Check, NewBatch } from "../api/types";
import { firstLine } from "../lib/format";

// What New batch asks about grading, and the request that comes of it.

export type Tree = "shared" | "copy" | "worktree";
export type CheckKind = "command" | "equals" | "contains" | "matches" | "judge";

export interface Runner {
  agent: string;
  model: string;
}

/** `text` is the command, the expected text or the rubric. The file is a command's, and the runner a judge's. */
export interface CheckFields extends Runner {
  kind: CheckKind;
  text: string;
  path: string;
  content: string;
}

export interface Plan {
  checks: CheckFields[];
  /** The arms besides the one that the rest of the form describes. */
  rivals: Runner[];
  repeats?: number;
  /** Undefined until it is chosen. */
  tree?: Tree;
  setup: string;
}

export const NO_PLAN: Plan = { checks: [], rivals: [], setup: "" };
export const MAX_ARMS = 10;
export const MAX_CHECKS = 20;
const NAME_LENGTH = 60;

type Settings = NonNullable<NewBatch["defaults"]>;

export function isPlanned({ checks, rivals, repeats, tree }: Plan): boolean {
  return checks.length + rivals.length > 0 || (repeats ?? 1) > 1 || (tree ?? "shared") !== "shared";
}

export function trialsPerItem({ rivals, repeats }: Plan): number {
  return (rivals.length + 1) * (repeats || 1);
}

/** Unless told otherwise, trials that may write files get a copy each, so that none is graded on another's work. */
export function treeOf(plan: Plan, mode: Settings["permission_mode"]): Tree {
  const writes = mode === "accept_edits" || mode === "bypass" || plan.checks.some(({ path }) => path !== "");
  return plan.tree ?? (isPlanned(plan) && writes ? "copy" : "shared");
}

/** Adds a plan to the settings that the rest of the form gives. */
export function requestOf(plan: Plan, settings: Settings): Pick<NewBatch, "defaults" | "arms" | "repeats"> {
  const tree = treeOf(plan, settings.permission_mode);
  const defaults = {
    ...settings,
    ...(tree !== "shared" && { [tree]: true, setup: plan.setup || undefined }),
    checks: plan.checks.length > 0 ? plan.checks.map(checkOf) : undefined,
  };
  if (plan.rivals.length === 0) return { defaults, repeats: plan.repeats };
  // A model and its effort are one agent's, so the others must not inherit them.
  const { model, effort, ...shared } = defaults;
  const rivals = plan.rivals.map((rival) => ({ agent: rival.agent, model: rival.model || undefined }));
  return { defaults: shared, arms: named([{ agent: shared.agent, model, effort }, ...rivals]), repeats: plan.repeats };
}

function checkOf({ kind, text, path, content, agent, model }: CheckFields): Check {
  switch (kind) {
    case "command":
      return {
        name: firstLine(text).slice(0, NAME_LENGTH),
        template: true,
        command: text,
        files: path || content ? { [path]: content } : undefined,
      };
    case "judge":
      return {
        name: "judge",
        template: true,
        judge: { rubric: text, agent: agent || undefined, model: model || undefined },
      };
    default:
      return { template: true, [kind]: text };
  }
}

/** Names arms as the command line does, so that its batches and these can be compared. */
function named(arms: Omit<Arm, "name">[]): Arm[] {
  const names = arms.map(({ agent = "default", model }) => (model ? `${agent}:${model}` : agent));
  return arms.map((arm, index) => {
    const earlier = names.slice(0, index).filter((name) => name === names[index]).length;
    return { ...arm, name: `${names[index]}${earlier > 0 ? ` (${earlier + 1})` : ""}` };
  });
}
