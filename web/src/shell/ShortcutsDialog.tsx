import { Dialog } from "../ui/Dialog";
import { Keys } from "../ui/feedback";
import type { MenuItem } from "../ui/Menu";

const ALWAYS = [
  { label: "Command palette", keys: "mod+k" },
  { label: "Send, or queue", keys: "enter" },
  { label: "Steer the running turn", keys: "mod+enter" },
  { label: "Cancel the turn and send", keys: "mod+shift+enter" },
  { label: "New line", keys: "shift+enter" },
  { label: "Leave the composer", keys: "escape" },
];

export function ShortcutsDialog({ commands }: { commands: MenuItem[] }) {
  return (
    <Dialog title="Keyboard shortcuts" wide>
      <ul class="shortcuts">
        {[...ALWAYS, ...commands].map(
          ({ label, keys }) =>
            keys && (
              <li key={label} class="row">
                <span class="grow">{label}</span>
                <Keys shortcut={keys} />
              </li>
            ),
        )}
      </ul>
      <p class="small muted">These apply where you are now. In a conversation, single keys work after Esc.</p>
    </Dialog>
  );
}
