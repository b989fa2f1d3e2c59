import { hasModifier, isComposing } from "../lib/keys";
import { closeDialog, dialog, drawerOpen } from "../state/overlay";
import { allCommands } from "./commands";
import { openPalette } from "./Palette";

/** How long the first key of a pair such as "g o" waits for the second. */
const PAIR_MS = 1500;

const REPEATING = ["j", "k"];

/** Runs commands by their keys until the returned function is called. Bare keys work only outside text fields. */
export function listenForShortcuts(): () => void {
  let previous = { key: "", at: 0 };
  let lastKey = "";

  function onKeyDown(event: KeyboardEvent) {
    // A form that the browser fills in sends events without a key.
    if (!event.key || event.defaultPrevented || event.altKey || isComposing(event)) return;
    const key = `${hasModifier(event) ? "mod+" : ""}${event.key}`;
    const again = key === lastKey;
    lastKey = "";
    const field = (event.target as Element).closest<HTMLElement>(
      "textarea, select, input:not([type=checkbox], [type=radio])",
    );

    if (key === "mod+k") {
      event.preventDefault();
      return dialog.value ? closeDialog() : openPalette();
    }
    if (dialog.value) return;
    if (key === "Escape") {
      drawerOpen.value = false;
      return field?.closest<HTMLElement>("[tabindex]")?.focus();
    }
    if (field && !hasModifier(event)) return;

    const pair = event.timeStamp - previous.at < PAIR_MS ? `${previous.key} ${key}` : key;
    const commands = allCommands();
    const command = commands.find(({ keys }) => keys === pair) ?? commands.find(({ keys }) => keys === key);
    previous = { key: command ? "" : key, at: event.timeStamp };
    if (!command) return;
    event.preventDefault();
    lastKey = key;
    // A key that is held down must not close every pane, or cancel turn after turn.
    if (event.repeat && !REPEATING.includes(key)) return;
    command.run(again);
  }

  function forgetKey() {
    lastKey = "";
  }

  const listening = new AbortController();
  addEventListener("keydown", onKeyDown, { signal: listening.signal });
  addEventListener("pointerdown", forgetKey, { signal: listening.signal });
  return () => listening.abort();
}
