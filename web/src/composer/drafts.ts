import type { Upload } from "../api/types";
import { load, save } from "../lib/storage";

export interface Draft {
  text: string;
  images: Upload[];
  /** Set once a send has been tried, so that trying again cannot deliver it twice. */
  messageId?: string;
}

// Images may be too large for localStorage. They then last until the page is reloaded.
const images = new Map<string, Upload[]>();

export function loadDraft(blockId: string): Draft {
  return {
    text: "",
    ...load<Draft>(`draft:${blockId}`),
    images: images.get(blockId) ?? load(`images:${blockId}`) ?? [],
  };
}

export function saveDraft(blockId: string, draft: Draft | undefined): void {
  save(
    `draft:${blockId}`,
    draft?.text || draft?.messageId ? { text: draft.text, messageId: draft.messageId } : undefined,
  );

  const kept = draft?.images.length ? draft.images : undefined;
  if (kept && kept === images.get(blockId)) return;
  save(`images:${blockId}`, kept);
  if (kept) images.set(blockId, kept);
  else images.delete(blockId);
}

/** What remains of a draft once an earlier state of it has been sent. */
export function remainder(current: Draft, sent: Draft): Draft {
  return {
    text: current.text.startsWith(sent.text) ? current.text.slice(sent.text.length) : current.text,
    images: current.images.filter((image) => !sent.images.includes(image)),
  };
}
