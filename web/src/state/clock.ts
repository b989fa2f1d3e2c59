import { type ReadonlySignal, signal } from "@preact/signals";

/** The time, as a signal whose timer runs only while something is reading it. */
function clock(periodMs: number): ReadonlySignal<number> {
  let timer: ReturnType<typeof setInterval> | undefined;
  const tick = signal(0, {
    watched() {
      timer = setInterval(() => tick.value++, periodMs);
    },
    unwatched() {
      clearInterval(timer);
    },
  });
  return tick;
}

const seconds = clock(1000);
const minutes = clock(30_000);

/** A smaller difference may be only the rounding and the delay of a reply's Date header. */
const LEAST_SKEW_MS = 2000;
const skew = signal(0);

/** Sets the clock by a reply's Date header, since every time that is shown was taken by the server. */
export function setClock(header: string | null): void {
  // The header leaves out the fraction of a second.
  const measured = Date.parse(header ?? "") + 500 - Date.now();
  if (Math.abs(measured - skew.peek()) > LEAST_SKEW_MS) skew.value = measured;
}

/** The server's time. */
export const now = () => Date.now() + skew.value;

/** The milliseconds since a time. A component that calls it renders again as they grow. */
export function since(time: string, precision: "second" | "minute"): number {
  void (precision === "second" ? seconds : minutes).value;
  return now() - Date.parse(time);
}

/** The server's time, for a component that must render again as the minutes pass. */
export function tickingNow(): number {
  void minutes.value;
  return now();
}
