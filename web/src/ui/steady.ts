// A click is meant for what the person saw when they decided on it, which is a moment before it lands.

/** The longest double click, and so the least that a button must have stood still. */
const SETTLE_MS = 500;
/** A request has to be read as well as seen. */
const READ_MS = 1000;
/** A smaller move, in pixels, leaves the same thing under the pointer. */
const NUDGE = 6;

/** The buttons that act. Those in a transcript, and those that open a menu, only show something. */
const BUTTONS = ":is(main, dialog, .toast) .button:not([popovertarget], [role=log] *)";
const CONTROLS = "button, a[href], label, [role=option]";

/**
 * Until the returned function is called, a button that has just appeared, moved or changed its label takes no click,
 * and the second half of a double click reaches no other control. The keyboard is not held up.
 */
export function guardClicks(): () => void {
  const listening = new AbortController();
  watchButtons(listening.signal);
  dropRepeats(listening.signal);
  return () => listening.abort();
}

function watchButtons(signal: AbortSignal): void {
  const known = new WeakMap<Element, { x: number; y: number; label: string | null }>();
  const waits = new WeakMap<Element, number>();

  function unsettle(button: HTMLElement, ms: number): void {
    waits.set(button, (waits.get(button) ?? 0) + 1);
    button.toggleAttribute("data-unsettled", true);
    setTimeout(() => {
      const left = (waits.get(button) ?? 1) - 1;
      waits.set(button, left);
      button.toggleAttribute("data-unsettled", left > 0);
    }, ms);
  }

  /** Notes where each button is. What the person moved themselves, they have followed. */
  function survey(byPerson: boolean): void {
    const places = [...document.querySelectorAll<HTMLElement>(BUTTONS)].map((button) => {
      const { x, y } = button.getBoundingClientRect();
      return { button, x, y, label: button.getAttribute("aria-label") ?? button.textContent };
    });
    for (const { button, ...now } of places) {
      const before = known.get(button);
      known.set(button, now);
      const moved = before && !byPerson && Math.hypot(now.x - before.x, now.y - before.y) > NUDGE;
      if (moved || before?.label !== now.label) unsettle(button, button.closest(".request") ? READ_MS : SETTLE_MS);
    }
  }

  // What happens inside a transcript moves nothing outside it.
  const matters = (node: EventTarget | null) =>
    !(node instanceof Text ? node.parentElement : (node as Element))?.closest?.("[role=log]");
  const changes = new MutationObserver((records) => records.some(({ target }) => matters(target)) && survey(false));
  changes.observe(document.body, {
    subtree: true,
    childList: true,
    characterData: true,
    attributeFilter: ["aria-label"],
  });
  signal.addEventListener("abort", () => changes.disconnect());
  for (const type of ["scroll", "resize", "input"]) {
    addEventListener(type, ({ target }) => matters(target) && survey(true), { signal, capture: true });
  }
}

function dropRepeats(signal: AbortSignal): void {
  let first: { control: Element; press: MouseEvent } | undefined;
  let dropping = false;

  function isRepeat(press: MouseEvent, control: Element | null): boolean {
    if (!first) return false;
    // A fold or a box may be toggled as fast as the person likes.
    if (control === first.control) return press.detail > 1 && control.matches(".button:not([aria-expanded]), a");
    const near = Math.hypot(press.x - first.press.x, press.y - first.press.y) <= NUDGE;
    // A touch screen may not count taps.
    const soon = press.timeStamp - first.press.timeStamp < SETTLE_MS;
    return press.detail > 1 || (near && soon && first.control.matches(".button"));
  }

  function onMouse(event: MouseEvent): void {
    if (event.type === "mousedown") {
      const control = (event.target as Element).closest(CONTROLS);
      dropping = isRepeat(event, control);
      if (!dropping) first = control ? { control, press: event } : undefined;
    }
    // A click that a key made has no count.
    if (!dropping || event.detail === 0) return;
    event.preventDefault();
    event.stopPropagation();
  }

  addEventListener("mousedown", onMouse, { signal, capture: true });
  addEventListener("click", onMouse, { signal, capture: true });
}
