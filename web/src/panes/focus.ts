import { focusedId } from "../state/navigation";

export const paneElementId = (blockId: string) => `pane-${blockId}`;

/** Moves the keyboard to a pane, once it has been rendered. On the pane itself, single-key shortcuts go on working. */
export function focusPane(blockId: string, part: "pane" | "composer" = "pane"): void {
  focusedId.value = blockId;
  queueMicrotask(() => {
    const pane = document.getElementById(paneElementId(blockId));
    ((part === "composer" && pane?.querySelector("textarea")) || pane)?.focus();
  });
}
