import { expect, test } from "vitest";
import type { BackgroundTask } from "../api/types";
import { countTasks, progressOf, waitsForTask } from "./work";

const task = (kind: BackgroundTask["kind"], status: BackgroundTask["status"]): BackgroundTask => ({
  id: kind,
  kind,
  status,
  description: "",
  exit_code: null,
});
const [command, timer] = [task("command", "running"), task("timer", "pending")];

test("a checklist's progress counts what is completed, and names what is in hand", () => {
  const todos = (["completed", "in_progress", "pending"] as const).map((status) => ({ status, text: status }));
  expect(progressOf(todos)).toEqual({ done: 1, total: 3, current: "in_progress" });
});

test("timers are counted apart from other tasks", () => {
  expect(countTasks([command, command, timer])).toBe("2 background tasks, 1 timer");
  expect(countTasks([timer])).toBe("1 timer");
});

test("only a running task is waited for, and only between turns", () => {
  expect(waitsForTask({ state: "waiting", tasks: [command] })).toBe(true);
  expect(waitsForTask({ state: "running", tasks: [command] })).toBe(false);
  expect(waitsForTask({ state: "waiting", tasks: [timer, task("command", "stopped")] })).toBe(false);
});
