import { hasModifier, isComposing } from "../lib/keys";
import { focusComposer } from "../state/focus";
import { closeDialog, dialog, drawerOpen } from "../state/overlay";
import { allCommands } from "./commands";
import { openPalette } from "./Palette";

/** How long the first key of a pair such as "g o" waits for the second. */
const PAIR_MS = 1500;
/** The longest pause between two letters of a sentence. */
const WRITING_MS = 700;

const REPEATING = ["j", "k"];
const FIELDS = "textarea, select, input:not([type=checkbox], [type=radio])";

/**
 * Runs commands by their keys until the returned function is called. Bare keys work only outside text fields, and not
 * for a person who is writing: one who has clicked in a conversation, or has just typed a letter that is no command.
 */
export function listenForShortcuts(): () => void {
  /** The key before, if it may be the first of a pair. */
  let previous = { key: "", at: 0 };
  let lastCommandKey = "";
  let clickedInPane = false;
  let writingUntil = 0;

  function onKeyDown(event: KeyboardEvent) {
    // A form that the browser fills in sends events without a key.
    if (!event.key || event.defaultPrevented || event.altKey || isComposing(event)) return;
    const key = `${hasModifier(event) ? "mod+" : ""}${event.key}`;
    const again = key === lastCommandKey;
    lastCommandKey = "";
    const field = (event.target as Element).closest<HTMLElement>(FIELDS);

    if (key === "mod+k") {
      event.preventDefault();
      return dialog.value ? closeDialog() : openPalette();
    }
    if (dialog.value) return;
    if (key === "Escape") {
      clickedInPane = false;
      writingUntil = 0;
      drawerOpen.value = false;
      return field?.closest<HTMLElement>("[tabindex]")?.focus();
    }
    if (field && !hasModifier(event)) return;
    if (!field && key === "mod+v") return void focusComposer();

    const isLetter = /^\S$/u.test(key);
    if (isLetter && clickedInPane && focusComposer()) return;
    if (key.length === 1 && event.timeStamp < writingUntil) {
      writingUntil = event.timeStamp + WRITING_MS;
      return;
    }
    if (!runCommand(key, event, again) && isLetter && !focusComposer()) writingUntil = event.timeStamp + WRITING_MS;
  }

  /** Returns whether the key is a command's, or may begin one. */
  function runCommand(key: string, event: KeyboardEvent, again: boolean): boolean {
    const pair = event.timeStamp - previous.at < PAIR_MS ? `${previous.key} ${key}` : key;
    const commands = allCommands();
    const command = commands.find(({ keys }) => keys === pair) ?? commands.find(({ keys }) => keys === key);
    previous = { key: command ? "" : key, at: event.timeStamp };
    if (!command) return commands.some(({ keys }) => keys?.startsWith(`${key} `));

    event.preventDefault();
    lastCommandKey = key;
    clickedInPane = false;
    // A key that is held down must not close every pane, or cancel turn after turn.
    if (!event.repeat || REPEATING.includes(key)) command.run(again);
    return true;
  }

  function onPointerDown({ target }: PointerEvent) {
    lastCommandKey = "";
    writingUntil = 0;
    clickedInPane = (target as Element).closest(".pane") !== null;
  }

  const listening = new AbortController();
  addEventListener("keydown", onKeyDown, { signal: listening.signal });
  addEventListener("pointerdown", onPointerDown, { signal: listening.signal });
  return () => listening.abort();
}
