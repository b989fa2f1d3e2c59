import { api } from "../api/client";
import { complaintIn, messageOf } from "../api/http";
import type { SendMode, Upload } from "../api/types";
import { randomId } from "../lib/browser";
import { type Draft, draftNamed } from "../state/drafts";
import { retract, toast } from "../state/toasts";
import { dropFile, type FileRef, fileOf, keepFiles } from "./files";
import { beforeSending, preparationsOf } from "./preparations";

const MOST_FILES = 20;
const NOT_SENT = "Could not send the message";

interface Unsent {
  text: string;
  files: FileRef[];
  /** Set once a send has been tried, so that trying again cannot deliver it twice. */
  messageId?: string;
}

/** A draft may be from a version that attached only images. */
type Stored = Partial<Unsent> & { images?: FileRef[] };

/** Each block's messages that are on their way, in order. They outlast its composer. */
const lines = new Map<string, { message: Unsent; mode: SendMode; notBefore?: string }[]>();

/** A block's unsent message. It stays in the composer, and in storage, until the server has accepted it. */
export class Outbox {
  private readonly draft: Draft<Stored>;

  constructor(private readonly blockId: string) {
    this.draft = draftNamed(blockId);
  }

  get message(): Unsent {
    const { images = [], ...stored } = this.draft.value.value ?? {};
    return { text: "", files: images, ...stored };
  }

  get blank(): boolean {
    return isBlank(this.message);
  }

  write(text: string): void {
    this.store({ text, files: this.message.files });
  }

  /** Adds a text below whatever has been typed. */
  append(text: string): void {
    this.write([this.message.text, text].filter(Boolean).join("\n\n"));
  }

  /** Takes each file that it can, and names the others. Returns whether it took them all. */
  attach(files: File[]): Promise<boolean> {
    return beforeSending(this.blockId, this.take(files));
  }

  private async take(files: File[]): Promise<boolean> {
    const room = Math.max(0, MOST_FILES - this.message.files.length);
    const outcomes = await keepFiles(files.slice(0, room), this.message.files);
    const added = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
    this.store({ text: this.message.text, files: [...this.message.files, ...added] });

    const problems = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [messageOf(outcome.reason)] : []));
    const surplus = files.slice(room).map(({ name }) => name);
    if (surplus.length > 0)
      problems.push(`A message takes ${MOST_FILES} files, which leaves out ${surplus.join(", ")}.`);
    if (problems.length > 0) toast({ title: "Could not attach that", detail: problems.join("\n"), failed: true });
    return problems.length === 0;
  }

  detach(files: FileRef[]): void {
    this.store(without(this.message, { text: "", files }));
    files.forEach(dropFile);
  }

  discard(): void {
    this.message.files.forEach(dropFile);
    this.draft.set(undefined);
  }

  /** Sends what is there now. If an earlier message is still on its way, this one follows it. */
  async send(mode: SendMode, notBefore?: string): Promise<void> {
    const { text } = this.message;
    const earlier = [...(lines.get(this.blockId) ?? [])];
    const preparations = preparationsOf(this.blockId);
    if (preparations && !(await preparations)) return;

    const line = lines.get(this.blockId) ?? [];
    // The text still had those that have gone meanwhile.
    const before = [...new Set([...earlier, ...line])];
    const message = before.reduce((rest, ahead) => without(rest, ahead.message), { ...this.message, text });
    if (isBlank(message)) return;
    message.messageId ??= randomId();
    lines.set(this.blockId, line);
    if (line.push({ message, mode, notBefore }) > 1) return;

    for (let next = line[0]; next; next = line[0]) {
      if (await this.deliver(next.message, next.mode, next.notBefore)) line.shift();
      else this.takeBack(line.splice(0).map((waiting) => waiting.message));
    }
    lines.delete(this.blockId);
  }

  private async deliver(message: Unsent, mode: SendMode, not_before?: string): Promise<boolean> {
    if (this.message.text === message.text) this.store({ ...this.message, messageId: message.messageId });
    const attachments = message.files.flatMap((file) => fileOf(file) ?? []);
    const body = { id: message.messageId, text: message.text, mode, attachments, not_before };
    try {
      await api.sendMessage(this.blockId, body);
    } catch (error) {
      toast({ title: NOT_SENT, detail: explain(error, attachments), failed: true });
      return false;
    }
    retract(NOT_SENT);
    this.store(without(this.message, message));
    message.files.forEach(dropFile);
    return true;
  }

  /** Puts back the messages that did not go, if they have been typed over since. */
  private takeBack(failed: Unsent[]): void {
    const lost = failed.map(({ text }) => text).filter((text) => !this.message.text.includes(text));
    if (lost.length > 0) this.write([...lost, this.message.text].filter(Boolean).join("\n\n"));
  }

  private store(message: Unsent): void {
    this.draft.set(message.text || message.files.length > 0 ? message : undefined);
  }
}

/** Why a message was refused. The server knows a file only by its place. */
function explain(error: unknown, attachments: Upload[]): string {
  const { entry, text } = complaintIn(error);
  const file = entry === undefined ? undefined : attachments[entry];
  return file ? `${file.name}: ${text}` : messageOf(error);
}

function isBlank({ text, files }: Unsent): boolean {
  return text.trim() === "" && !files.some(fileOf);
}

/** What remains of a message once an earlier state of it has gone. */
function without(current: Unsent, gone: Unsent): Unsent {
  return {
    text: current.text.startsWith(gone.text) ? current.text.slice(gone.text.length) : current.text,
    files: current.files.filter(({ id }) => !gone.files.some((file) => file.id === id)),
  };
}
