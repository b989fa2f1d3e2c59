import { focusedId } from "../state/navigation";

// A request is entered one Tab before its answers, so that a stray key cannot approve it.
const PARTS = { composer: "textarea", request: ".request-body:has(.question), .request-actions" };

export const paneElementId = (blockId: string) => `pane-${blockId}`;

/** Moves the keyboard to a pane, once it has been rendered. On the pane itself, single-key shortcuts go on working. */
export function focusPane(blockId: string, part?: keyof typeof PARTS): void {
  focusedId.value = blockId;
  queueMicrotask(() => {
    const pane = document.getElementById(paneElementId(blockId));
    ((part && pane?.querySelector<HTMLElement>(PARTS[part])) || pane)?.focus();
  });
}
