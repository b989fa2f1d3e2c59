import type { BackgroundTask, Block, Todo } from "../api/types";
import { formatList, plural } from "../lib/format";

/** How far a checklist has got, and the entry that is in hand. */
export function progressOf(todos: Todo[]): { done: number; total: number; current?: string } {
  return {
    done: todos.filter(({ status }) => status === "completed").length,
    total: todos.length,
    current: todos.find(({ status }) => status === "in_progress")?.text,
  };
}

export function isUnfinished({ status }: BackgroundTask): boolean {
  return status === "running" || status === "pending";
}

/** Such as "2 background tasks, 1 timer". */
export function countTasks(tasks: BackgroundTask[]): string {
  const timers = tasks.filter(({ kind }) => kind === "timer").length;
  const others = tasks.length - timers;
  return [others && plural(others, "background task"), timers && plural(timers, "timer")].filter(Boolean).join(", ");
}

/** Their count, and then what each is. */
export function nameTasks(tasks: BackgroundTask[]): string {
  return `${countTasks(tasks)}: ${formatList(tasks.map(({ description }) => description))}`;
}

/** Whether its turn is over, and a background task keeps it busy. A timer does not. */
export function waitsForTask({ state, tasks = [] }: Pick<Block, "state" | "tasks">): boolean {
  return state === "waiting" && tasks.some(({ status }) => status === "running");
}
