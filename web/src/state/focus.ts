import { scrolls } from "../lib/keys";
import { hasTouchScreen } from "./display";
import { activePane, focusedId, openBlock } from "./navigation";

const PARTS = {
  composer: ".composer-input, .broadcast textarea",
  // A request is entered one Tab before its answers, so that a stray key cannot approve it.
  request: ".request-body:has(.question), .request-actions",
};

/** Whether the person last used the pointer, and not a key. */
let byPointer = false;

export const paneElementId = (blockId: string) => `pane-${blockId}`;

const activePaneElement = () => document.getElementById(paneElementId(activePane.peek()?.id ?? ""));

/** Moves the keyboard to a pane, once it has been rendered. On the pane itself, single-key shortcuts go on working. */
export function focusPane(blockId: string, part?: keyof typeof PARTS): void {
  focusedId.value = blockId;
  queueMicrotask(() => {
    const pane = document.getElementById(paneElementId(blockId));
    ((part && pane?.querySelector<HTMLElement>(PARTS[part])) || pane)?.focus();
  });
}

/** Opens a block that the person has picked, ready for their message, even if it was open already. */
export function goToBlock(blockId: string, { beside = false } = {}): void {
  openBlock(blockId, { beside });
  focusPane(blockId, hasTouchScreen ? undefined : "composer");
}

/** Moves the keyboard to the active pane's composer at once, so that the key being pressed lands there. Returns whether it has one. */
export function focusComposer(): boolean {
  const composer = activePaneElement()?.querySelector<HTMLElement>(PARTS.composer);
  composer?.focus();
  return Boolean(composer);
}

/** Moves the keyboard to the request that is being read, or else to one in a pane. Returns whether there is one. */
export function focusRequestInView(): boolean {
  const scopes = [document.activeElement?.closest(".request"), activePaneElement(), document.querySelector(".panes")];
  const request = scopes.map((scope) => scope?.querySelector<HTMLElement>(PARTS.request)).find(Boolean);
  request?.focus();
  return Boolean(request);
}

/** Gives the keyboard to the open dialog, the active pane or the page. With `toType`, to the pane's composer. */
function refocus(toType: boolean): void {
  const pane = activePaneElement();
  const composer = toType && !hasTouchScreen ? pane?.querySelector<HTMLElement>(PARTS.composer) : undefined;
  const dialog = document.querySelector<HTMLElement>("dialog[open]");
  (dialog ?? composer ?? pane ?? document.querySelector("main"))?.focus({ preventScroll: true });
}

/** Where the keyboard belongs after a dialog that opens now. Who clicked a pane's button will type in its composer. */
export function returnPoint(): Element | null {
  const active = document.activeElement;
  const clicked = byPointer && !hasTouchScreen && active instanceof HTMLButtonElement;
  return (clicked && active.closest(".pane")?.querySelector(PARTS.composer)) || active;
}

/** Closes a modal dialog, and gives the keyboard back to its opener, unless it has made another pane active. */
export function closeModal(dialog: HTMLDialogElement | null, opener: Element | null): void {
  const wanted = focusedId.peek();
  dialog?.close();
  focusedId.value = wanted;
  const home = opener?.closest(".pane");
  if (!(opener instanceof HTMLElement) || (home && home !== activePaneElement())) {
    // A pane that has just opened takes the keyboard by itself.
    queueMicrotask(() => activePaneElement()?.contains(document.activeElement) || refocus(byPointer));
    return;
  }
  // Chromium has focused it already, but without a caret, so that it would take no keys.
  opener.blur();
  opener.focus();
}

/** A pane or a page does not scroll itself, so a key that scrolls is passed to what it shows. */
function passOnScrolling(event: KeyboardEvent): void {
  const frame = event.target as Element;
  if (!scrolls(event) || !frame.matches("main, .pane")) return;
  frame.querySelector<HTMLElement>("[role=log], .review-diff, .page")?.focus({ preventScroll: true });
}

/** Until the returned function is called, the keyboard is given a new place whenever its element goes or is disabled. */
export function keepFocus(): () => void {
  let holder: Element | undefined;
  let transcript: HTMLElement | null = null;
  const listening = new AbortController();
  const options = { signal: listening.signal, capture: true };
  addEventListener(
    "focusin",
    ({ target }) => {
      holder = target as Element;
      transcript = holder.closest("[role=log], .review-diff");
    },
    options,
  );
  addEventListener("keydown", passOnScrolling, options);
  for (const type of ["pointerdown", "keydown"]) {
    addEventListener(
      type,
      () => {
        byPointer = type === "pointerdown";
      },
      options,
    );
  }

  const changes = new MutationObserver(() => {
    const gone = holder && (!holder.isConnected || holder.matches(":disabled"));
    if (!gone || ![holder, document.body].includes(document.activeElement ?? document.body)) return;
    // A row that has scrolled away leaves the reader reading. Someone using single keys must not find them typed.
    if (transcript?.isConnected) transcript.focus({ preventScroll: true });
    else refocus(byPointer);
  });
  changes.observe(document.body, { subtree: true, childList: true, attributeFilter: ["disabled"] });
  return () => {
    listening.abort();
    changes.disconnect();
  };
}
