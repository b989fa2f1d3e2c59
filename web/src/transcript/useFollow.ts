import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Log } from "./log";

/** Within this many pixels of the end, the reader is at the end. */
const SLACK = 24;

/** Keeps a scroller at its end as content grows, until the reader moves away, and again when they come back. */
export function useFollow(log: Log, initially: boolean) {
  const scroller = useRef<HTMLDivElement>(null);
  const following = useSignal(initially);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return undefined;
    let last = { top: 0, height: 0 };

    const atEnd = () => element.scrollHeight - element.scrollTop - element.clientHeight < SLACK;
    const follow = (on: boolean) => {
      following.value = on && log.span.peek()?.attached === true;
    };
    const note = () => {
      last = { top: element.scrollTop, height: element.scrollHeight };
    };
    const stick = () => {
      if (following.peek()) element.scrollTop = element.scrollHeight;
      note();
    };

    // The list moves too when its rows turn out smaller than it guessed. Only the reader moves it up otherwise.
    function onScroll(this: HTMLElement) {
      const movedUp = this.scrollTop < last.top && this.scrollHeight >= last.height;
      if (movedUp && !atEnd()) follow(false);
      else if (!movedUp && atEnd()) follow(true);
      note();
    }

    const listening = new AbortController();
    const options = { signal: listening.signal, passive: true };
    element.addEventListener("scroll", onScroll, options);
    element.addEventListener("wheel", ({ deltaY }) => deltaY < 0 && element.scrollTop > 0 && follow(false), options);
    // A row that is unfolded stays under the pointer.
    element.addEventListener(
      "click",
      ({ target }) => {
        if (!(target as Element).closest("[aria-expanded]")) return;
        follow(false);
        requestAnimationFrame(() => requestAnimationFrame(() => follow(atEnd())));
      },
      options,
    );

    const resizes = new ResizeObserver(stick);
    for (const watched of [element, ...element.children]) resizes.observe(watched);
    const unsubscribe = following.subscribe((on) => {
      log.following = on;
      stick();
    });
    return () => {
      listening.abort();
      resizes.disconnect();
      unsubscribe();
      log.following = true;
    };
  }, [log, following]);

  return { scroller, following };
}
