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

/** Awaits an action. If it fails, says "Could not `what`" and why, and returns undefined. */
export async function attempt<T>(what: string, action: Promise<T>): Promise<T | undefined> {
  try {
    return await action;
  } catch (error) {
    toast({ title: `Could not ${what}`, detail: messageOf(error), failed: true });
    return undefined;
  }
}
