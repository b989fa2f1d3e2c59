import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { scrolls } from "../lib/keys";
import type { Log } from "./log";

/** Within this many pixels of the end, the reader is at the end. */
const SLACK = 24;
/** How long after its cause a scroll may still come. */
const ECHO_MS = 300;
const FOUND_WORD = '[data-found="event"] mark, [data-found="result"] .tool-output mark';

/**
 * Holds a scroller on what the reader came for: its end or, with `seeking`, the word that a search found.
 * Only the reader's own scrolling lets go of that, and scrolling back to the end takes hold again.
 */
export function useFollow(log: Log, seeking: boolean) {
  const scroller = useRef<HTMLDivElement>(null);
  const following = useSignal(!seeking);
  /** Keeps the view where it is while rows unfold, so that what was clicked stays under the pointer. */
  const stay = useRef<() => void>(undefined);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return undefined;
    const [gesture, layout] = [echo(), echo()];
    let onFoundWord = seeking;
    let dragging = false;
    let last = { top: 0, height: 0 };

    const atEnd = () => element.scrollHeight - element.scrollTop - element.clientHeight < SLACK;
    const follow = (on: boolean) => {
      onFoundWord = false;
      following.value = on && log.span.peek()?.attached === true;
    };
    const note = () => {
      last = { top: element.scrollTop, height: element.scrollHeight };
    };
    const hold = () => {
      if (following.peek()) element.scrollTop = element.scrollHeight;
      else if (onFoundWord) element.querySelector(FOUND_WORD)?.scrollIntoView({ block: "center", inline: "nearest" });
      note();
    };

    // The list scrolls itself as it measures its rows. At any other time it is the reader, if only by find-in-page.
    const onScroll = () => {
      const resized = layout.lasts() || element.scrollHeight !== last.height;
      const listMoved = onFoundWord || (following.peek() && resized);
      if (listMoved && !dragging && !gesture.lasts()) return hold();
      const movedUp = element.scrollTop < last.top;
      if (atEnd() !== movedUp) follow(!movedUp);
      note();
    };
    const takeOver = () => {
      onFoundWord = false;
      gesture.start();
    };

    const listening = new AbortController();
    const options = { signal: listening.signal, passive: true };
    element.addEventListener("scroll", onScroll, options);
    element.addEventListener("touchmove", takeOver, options);
    // On the window, since the key may have been pressed in the pane and passed on.
    addEventListener(
      "keydown",
      (event) => element.contains(document.activeElement) && (scrolls(event) || event.key === "Tab") && takeOver(),
      options,
    );
    element.addEventListener(
      "wheel",
      ({ deltaY }) => {
        if (deltaY < 0 && element.scrollTop > 0) follow(false);
        if (!following.peek()) takeOver();
      },
      options,
    );
    // The scroll bar, or a selection that is drawn past the edge.
    const drag = ({ type }: Event) => {
      dragging = type === "pointerdown";
      if (dragging) onFoundWord = false;
    };
    element.addEventListener("pointerdown", drag, options);
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, drag, options);
    stay.current = () => {
      follow(false);
      requestAnimationFrame(() => requestAnimationFrame(() => follow(atEnd())));
    };
    element.addEventListener(
      "click",
      ({ target }) => (target as Element).closest("[aria-expanded]") && stay.current?.(),
      options,
    );

    const resizes = new ResizeObserver(() => {
      layout.start();
      hold();
    });
    for (const watched of [element, ...element.children]) resizes.observe(watched);
    // The word may come later than its row, and change no size.
    const arrivals = new MutationObserver(() => (onFoundWord ? hold() : arrivals.disconnect()));
    arrivals.observe(element, { childList: true, subtree: true });
    const unsubscribe = following.subscribe((on) => {
      log.following = on;
      if (on) gesture.stop();
      layout.start();
      hold();
    });
    return () => {
      listening.abort();
      resizes.disconnect();
      arrivals.disconnect();
      unsubscribe();
      log.following = true;
    };
  }, [log, following, seeking]);

  return { scroller, following, stay };
}

/** The short while after something happens. It is counted from the next frame, which may be late on a busy machine. */
function echo() {
  let until = 0;
  let frame = 0;
  return {
    start() {
      until = Number.POSITIVE_INFINITY;
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(() => {
        until = performance.now() + ECHO_MS;
      });
    },
    stop() {
      cancelAnimationFrame(frame);
      until = 0;
    },
    lasts: () => performance.now() < until,
  };
}
