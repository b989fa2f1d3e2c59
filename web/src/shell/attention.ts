import { effect } from "@preact/signals";
import type { Block } from "../api/types";
import { activityOf, isBusy, nameOf, statusOf } from "../blocks/status";
import { blocks, topBlocks } from "../state/blocks";
import { goToBlock } from "../state/focus";
import { inbox } from "../state/inbox";
import { activePane } from "../state/navigation";
import { notificationsWanted } from "../state/preferences";
import { toast } from "../state/toasts";

/** Keeps the tab's title current, and sends desktop notifications, until the returned function is called. */
export function announceAttention(): () => void {
  const stopTitle = effect(() => {
    const inView = blocks.value.get(activePane.value?.id ?? "");
    const count = inbox.value.length;
    document.title = `${count > 0 ? `(${count}) ` : ""}${inView ? `${nameOf(inView)} · ` : ""}Belay`;
  });

  let before = blocks.peek();
  const stopNotifying = effect(() => {
    if (notificationsWanted.value && !document.hasFocus()) {
      for (const block of new Set([...inbox.value, ...topBlocks.value])) {
        if (isNews(before.get(block.id), block)) notify(block);
      }
    }
    before = blocks.value;
  });

  return () => {
    stopTitle();
    stopNotifying();
  };
}

function isNews(before: Block | undefined, now: Block): boolean {
  if (!before) return false;
  const asks = now.requests.some(({ seq }) => !before.requests.some((known) => known.seq === seq));
  return asks || (now.attention && !before.attention) || (isBusy(before) && !isBusy(now));
}

function notify(block: Block): void {
  try {
    const notification = new Notification(`${nameOf(block)}: ${statusOf(block).label}`, {
      body: activityOf(block),
      tag: block.id,
    });
    notification.onclick = () => {
      window.focus();
      goToBlock(block.id);
    };
  } catch {
    // Some phones grant the permission, and then allow notifications only from a service worker.
  }
}

export async function toggleNotifications(): Promise<void> {
  if (notificationsWanted.value) {
    notificationsWanted.value = false;
    return;
  }
  notificationsWanted.value = "Notification" in window && (await Notification.requestPermission()) === "granted";
  if (!notificationsWanted.value) {
    toast({
      title: "The browser refused notifications",
      detail: "Allow them in its settings for this site. They need HTTPS or localhost.",
      failed: true,
    });
  }
}
