import { useState } from "preact/hooks";
import { arrowTarget } from "../lib/keys";
import { hasTouchScreen } from "../state/display";
import type { Side } from "./patch";

/** Some lines of one side of a file. */
export interface Place {
  path: string;
  side: Side;
  first: number;
  last: number;
}

interface Spot {
  path: string;
  side: Side;
  old?: number;
  new?: number;
}

function spotAt(target: EventTarget | null): Spot | undefined {
  const data = (target as Element).closest<HTMLElement>(".review-line[data-path]")?.dataset;
  if (!data?.path) return undefined;
  return {
    path: data.path,
    side: data.side as Side,
    old: Number(data.old) || undefined,
    new: Number(data.new) || undefined,
  };
}

/** The lines from one spot to another, on a side that has both. */
function between(from: Spot, to: Spot): Place | undefined {
  const side = [from.side, to.side].find((each) => from[each] && to[each]);
  if (!side || from.path !== to.path) return undefined;
  const ends = [from[side] ?? 0, to[side] ?? 0];
  return { path: from.path, side, first: Math.min(...ends), last: Math.max(...ends) };
}

const isGutter = (target: EventTarget | null) => (target as Element).matches(".gutter");

/**
 * Lets the reader pick lines by their numbers: with a click, a drag or the arrow keys. Shift widens the last pick,
 * as does any tap on a touch screen. The handlers go on an element that holds the lines.
 */
export function usePicking(onPick: (place: Place, widen: boolean) => void) {
  const [dragged, setDragged] = useState<Place>();

  function onPointerDown(press: PointerEvent) {
    const from = spotAt(press.target);
    (press.currentTarget as HTMLElement).dataset.selecting = from?.side ?? "";
    if (!from || !isGutter(press.target) || press.button !== 0 || press.pointerType === "touch") return;
    const listening = new AbortController();
    const options = { signal: listening.signal };
    let place: Place | undefined;
    const stop = () => {
      listening.abort();
      setDragged(undefined);
    };
    const move = ({ target }: PointerEvent) => {
      const to = spotAt(target);
      place = (to && between(from, to)) ?? place;
      setDragged(place);
    };
    // A press that ends where it began is a click.
    const release = ({ target }: PointerEvent) => {
      stop();
      if (place && target !== press.target) onPick(place, false);
    };
    addEventListener("pointerover", move, options);
    addEventListener("pointerup", release, options);
    addEventListener("pointercancel", stop, options);
  }

  function onClick({ target, shiftKey }: MouseEvent) {
    const spot = isGutter(target) ? spotAt(target) : undefined;
    const place = spot && between(spot, spot);
    if (place) onPick(place, shiftKey || hasTouchScreen);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (!isGutter(event.target)) return;
    const gutters = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>(".gutter")];
    const at = gutters.indexOf(event.target as HTMLElement);
    const next = arrowTarget(event, at, gutters.length);
    if (next === undefined) return;
    event.preventDefault();
    if (Math.abs(next - at) === 1) gutters[next]?.focus();
  }

  return { dragged, handlers: { onPointerDown, onClick, onKeyDown } };
}
