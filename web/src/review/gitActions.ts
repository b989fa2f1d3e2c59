import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { hasCode, messageOf } from "../api/http";
import type { GitAction, Pushed } from "../api/types";
import { usePolling, useResource } from "../lib/hooks";
import { reviewApi } from "./api";

/** How often a running hook's output is read. */
const OUTPUT_MS = 500;

/** A git action that this page has asked for: under way, failed, or a push that is done. */
export interface Step {
  kind: GitAction["kind"];
  running: boolean;
  error?: string;
  pushed?: Pushed;
}

/** Each block's last step. It outlasts the pane, since a hook can be slow. */
const steps = signal<ReadonlyMap<string, Step | undefined>>(new Map());

export function setStep(blockId: string, step: Step | undefined): void {
  steps.value = new Map(steps.peek()).set(blockId, step);
}

/** Runs an action, unless one is running, and returns its reply if it succeeds. A failure is left for the pane to show. */
export async function takeStep<T>(
  blockId: string,
  kind: Step["kind"],
  request: () => Promise<T>,
): Promise<T | undefined> {
  if (steps.peek().get(blockId)?.running) return undefined;
  setStep(blockId, { kind, running: true });
  try {
    const reply = await request();
    setStep(blockId, undefined);
    return reply;
  } catch (error) {
    setStep(blockId, hasCode(error, "cancelled") ? undefined : { kind, running: false, error: messageOf(error) });
    return undefined;
  }
}

/** A block's step, or the action that another client is running there, with its output so far. */
export function useStep(blockId: string, onEnd: () => void): (Step & { output?: string }) | undefined {
  const own = steps.value.get(blockId);
  const latest = useResource(() => reviewApi.action(blockId), [blockId, own]);
  const underWay = latest.data?.running ? latest.data : undefined;
  const running = Boolean(own?.running || underWay);
  usePolling(latest, OUTPUT_MS, running);

  // biome-ignore lint/correctness/useExhaustiveDependencies: it is called once for each action.
  useEffect(() => (running ? onEnd : undefined), [running]);

  return own?.running ? { ...own, output: underWay?.output } : (underWay ?? own);
}
