import { signal } from "@preact/signals";
import type { VNode } from "preact";

/** The one dialog that is open. */
export const dialog = signal<VNode>();
/** Whether the sidebar is drawn over the page, on a narrow screen. */
export const drawerOpen = signal(false);

export function openDialog(content: VNode): void {
  drawerOpen.value = false;
  dialog.value = content;
}

export function closeDialog(): void {
  dialog.value = undefined;
}
