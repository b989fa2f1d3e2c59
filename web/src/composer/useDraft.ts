import { type Signal, signal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { api } from "../api/client";
import type { SendMode, Upload } from "../api/types";
import { randomId } from "../lib/browser";
import { useAction } from "../lib/hooks";
import { attempt } from "../state/toasts";
import { isImageType } from "../transcript/Attachments";
import { type Draft, loadDraft, remainder, saveDraft } from "./drafts";

// A composer that is opened again during a send must see the draft go.
const beingSent = new Map<string, Signal<Draft>>();

/** A block's unsent message. It stays in the composer, and in storage, until the server has accepted it. */
export function useDraft(blockId: string) {
  const draft = useMemo(() => beingSent.get(blockId) ?? signal(loadDraft(blockId)), [blockId]);
  const { busy, run } = useAction();

  function store(next: Draft) {
    draft.value = next;
    saveDraft(blockId, next);
  }
  const edit = (change: Partial<Draft>) => store({ ...draft.peek(), ...change, messageId: undefined });

  async function attach(files: File[]) {
    const added = await attempt("attach that", Promise.all(files.map(readImage)));
    if (added) edit({ images: [...draft.peek().images, ...added] });
  }

  const send = (mode: SendMode) =>
    run(async () => {
      const sent = { ...draft.peek(), messageId: draft.peek().messageId ?? randomId() };
      if (isBlank(sent)) return;
      store(sent);
      const message = { id: sent.messageId, text: sent.text, mode, attachments: sent.images };
      beingSent.set(blockId, draft);
      if (await attempt("send the message", api.sendMessage(blockId, message))) store(remainder(draft.peek(), sent));
      beingSent.delete(blockId);
    });

  return { ...draft.value, blank: isBlank(draft.value), sending: busy, edit, attach, send };
}

function isBlank({ text, images }: Draft): boolean {
  return text.trim() === "" && images.length === 0;
}

function readImage(file: File): Promise<Upload> {
  return new Promise((resolve, reject) => {
    const { name, type } = file;
    if (!isImageType(type)) throw new Error(`${name} is not a PNG, JPEG, GIF or WebP image.`);
    const reader = new FileReader();
    reader.onload = () => resolve({ name, media_type: type, data: String(reader.result).split(",")[1] ?? "" });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
