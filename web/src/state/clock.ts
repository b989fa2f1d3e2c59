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

/** The milliseconds since a time. A component that calls it renders again as they grow. */
export function since(time: string, precision: "second" | "minute"): number {
  void (precision === "second" ? seconds : minutes).value;
  return Date.now() - Date.parse(time);
}
