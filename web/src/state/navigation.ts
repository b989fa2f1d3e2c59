import { batch, computed, signal } from "@preact/signals";
import { randomId } from "../lib/browser";
import { stored } from "../lib/storage";
import { type DiffSource, hrefOf, MAX_PANES, type Pane, type PaneView, parseRoute, type Route } from "./routes";

const hash = signal("");
/** Names the entry of the browser's history that is shown. Back and Forward bring an earlier name again. */
export const visit = signal("");

function readLocation(): void {
  if (typeof history.state !== "string") history.replaceState(randomId(), "");
  batch(() => {
    hash.value = location.hash;
    visit.value = history.state;
  });
}
readLocation();
addEventListener("hashchange", readLocation);

export const route = computed(() => parseRoute(hash.value));
export const panes = computed(() => (route.value.page === "panes" ? route.value.panes : []));

/** The block last worked in. Shortcuts act on its pane, and a phone shows that one alone. */
export const focusedId = stored("pane", "", "tab");
export const activePane = computed(() => panes.value.find(({ id }) => id === focusedId.value) ?? panes.value[0]);

export function navigate(to: Route, { replace = false } = {}): void {
  if (replace) history.replaceState(history.state, "", hrefOf(to));
  else location.hash = hrefOf(to);
  readLocation();
}

function showPanes(next: Pane[]): void {
  navigate(next.length > 0 ? { page: "panes", panes: next } : { page: "overview" });
}

/** Shows a block in place of the active pane or, while there is room, beside it. */
export function openBlock(id: string, { beside = false } = {}): void {
  const open = panes.value;
  if (!open.some((pane) => pane.id === id)) {
    const added: Pane = { id, view: "chat" };
    const append = open.length === 0 || (beside && open.length < MAX_PANES);
    showPanes(append ? [...open, added] : open.map((pane) => (pane === activePane.value ? added : pane)));
  }
  focusedId.value = id;
}

export function closePane(id: string): void {
  if (panes.value.some((pane) => pane.id === id)) showPanes(panes.value.filter((pane) => pane.id !== id));
}

export function showView(id: string, view: PaneView, source?: DiffSource): void {
  openBlock(id);
  showPanes(panes.value.map((pane) => (pane.id === id ? { id, view, source } : pane)));
}
