import { token } from "../api/http";
import { clearStorage, fullKey } from "../lib/storage";
import { blocks, syncCount } from "../state/blocks";
import { forgetDrafts, hasUnsentText } from "../state/drafts";
import { closeDialog, openDialog } from "../state/overlay";
import { FormDialog } from "../ui/Dialog";
import { linkSignIn } from "./signIn";

const otherTabs = new BroadcastChannel(fullKey("sign-out"));
otherTabs.onmessage = forgetAll;

function forgetAll(): void {
  closeDialog();
  token.value = "";
  linkSignIn.value = {};
  blocks.value = new Map();
  syncCount.value = 0;
  document.title = "Belay";
  forgetDrafts();
  clearStorage();
}

async function signOut(): Promise<void> {
  otherTabs.postMessage(null);
  forgetAll();
}

/** Signs out every tab, and clears what the browser has kept. It asks first if that would lose a message. */
export function askToSignOut(): void {
  if (!hasUnsentText()) {
    void signOut();
    return;
  }
  openDialog(
    <FormDialog title="Sign out?" submitLabel="Sign out" danger onSubmit={signOut}>
      <p>This discards the messages and prompts that you have typed and not sent, in every tab.</p>
    </FormDialog>,
  );
}
