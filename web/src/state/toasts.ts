import { signal } from "@preact/signals";
import { messageOf } from "../api/http";

interface Toast {
  title: string;
  detail?: string;
  failed?: boolean;
  action?: { label: string; run(): void };
}

const MOST_SHOWN = 3;

export const toasts = signal<Toast[]>([]);

export function toast(added: Toast): void {
  toasts.value = [...toasts.value.filter(({ title }) => title !== added.title), added].slice(-MOST_SHOWN);
  setTimeout(() => dismissToast(added), added.failed ? 15_000 : 5000);
}

export function dismissToast(dismissed: Toast): void {
  toasts.value = toasts.value.filter((shown) => shown !== dismissed);
}

/** Takes back the word of a failure, once another try has worked. */
export function retract(title: string): void {
  const shown = toasts.peek().find((each) => each.title === title);
  if (shown) dismissToast(shown);
}

/** Awaits an action. If it fails, says "Could not `what`" and why, and returns undefined. */
export async function attempt<T>(what: string, action: Promise<T>): Promise<T | undefined> {
  const title = `Could not ${what}`;
  try {
    const outcome = await action;
    retract(title);
    return outcome;
  } catch (error) {
    toast({ title, detail: messageOf(error), failed: true });
    return undefined;
  }
}
