import { type ReadonlySignal, signal } from "@preact/signals";

/** A value that is read again whenever an event fires. */
function watch(source: EventTarget, event: string, read: () => boolean): ReadonlySignal<boolean> {
  const value = signal(read());
  source.addEventListener(event, () => {
    value.value = read();
  });
  return value;
}

const narrow = matchMedia("(width < 1000px)");

export const pageVisible = watch(document, "visibilitychange", () => !document.hidden);
/** Whether there is room for only one pane at a time. */
export const onePane = watch(narrow, "change", () => narrow.matches);
export const hasTouchScreen = matchMedia("(pointer: coarse)").matches;
