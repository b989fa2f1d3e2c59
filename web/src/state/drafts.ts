import { type Signal, signal } from "@preact/signals";
import { useMemo, useRef } from "preact/hooks";
import { randomId } from "../lib/browser";
import { fullKey, keysUnder, load, save } from "../lib/storage";

// A draft is whatever has been typed and not yet sent. Each tab has its own, so that none overwrites another's.
// A spare copy outlasts the tab: a tab with no draft of its own shows the newest spare, and takes it over by editing it.

/** Sorts after the names of pages that were loaded earlier. */
const PAGE_NAME = `${Date.now().toString(36)}-${randomId().slice(0, 6)}`;

export class Draft<T> {
  readonly value: Signal<T | undefined> = signal();
  /** The key of the spare copy that the value has, or came from. */
  private spare?: string;
  private own = false;

  constructor(private readonly key: string) {
    const kept = load<{ value: T; spare: string }>(key, "tab");
    if (!kept) return;
    this.value.value = kept.value;
    this.spare = kept.spare;
    this.own = true;
  }

  /** Shows the newest spare, unless this tab has a draft. */
  refresh(): void {
    if (this.own) return;
    this.spare = keysUnder(this.key).findLast((key) => key === this.key || key.startsWith(`${this.key}@`));
    this.value.value = this.spare ? load<T>(this.spare) : undefined;
  }

  /** Writes the spare again, in case another tab has taken it over. */
  backUp(): void {
    if (this.own && this.spare) save(this.spare, this.value.peek());
  }

  /** Follows the spare that it shows, which the tab that owns it may change or send. */
  notice(changedKey: string | null): void {
    if (this.spare && changedKey === fullKey(this.spare)) this.refresh();
  }

  /** The value must be JSON. Undefined discards the draft. */
  set(value: T | undefined): void {
    if (this.spare) save(this.spare, undefined);
    this.own = value !== undefined;
    this.spare = this.own ? `${this.key}@${PAGE_NAME}` : undefined;
    if (this.spare) save(this.spare, value);
    save(this.key, this.own ? { value, spare: this.spare } : undefined, "tab");
    this.value.value = value;
  }
}

const drafts = new Map<string, Draft<unknown>>();

addEventListener("storage", ({ key }) => {
  for (const draft of drafts.values()) draft.notice(key);
});
addEventListener("pagehide", () => {
  for (const draft of drafts.values()) draft.backUp();
});

export function draftNamed<T>(name: string): Draft<T> {
  const draft = drafts.get(name) ?? new Draft(`draft:${name}`);
  drafts.set(name, draft);
  draft.refresh();
  return draft as Draft<T>;
}

/** Whether any tab has a message or a prompt that is not sent. */
export function hasUnsentText(): boolean {
  const kept = keysUnder("draft:").map((key) => load<{ text?: string; prompt?: string }>(key));
  return kept.some((draft) => draft?.text || draft?.prompt);
}

/** Drops the drafts that are in memory. */
export const forgetDrafts = () => drafts.clear();

export interface Form<T> {
  fields: T;
  /** The fields as they are now, for an action that has been waiting. */
  latest(): T;
  change(change: Partial<T>): void;
  /** Whether it began with what had been typed before. */
  restored: boolean;
  /** Spares what has been typed since, if the form was closed and opened again. */
  discard(): void;
}

/** A form whose values last until they are discarded. Those that have not been changed follow `initial`. */
export function useForm<T extends object>(name: string, initial: T): Form<T> {
  const draft = useMemo(() => draftNamed<Partial<T>>(name), [name]);
  const restored = useMemo(() => draft.value.peek() !== undefined, [draft]);
  const typed = useRef<Partial<T>>(undefined);
  typed.current = draft.value.value;
  return {
    fields: { ...initial, ...typed.current },
    latest: () => ({ ...initial, ...typed.current }),
    change(change) {
      typed.current = { ...draft.value.peek(), ...change };
      draft.set(typed.current);
    },
    restored,
    discard() {
      if (draft.value.peek() === typed.current) draft.set(undefined);
    },
  };
}

/** Discards the drafts, from every tab, whose names pass a test. */
export function discardDrafts(isObsolete: (name: string) => boolean): void {
  for (const name of drafts.keys()) if (isObsolete(name)) drafts.delete(name);
  for (const place of ["browser", "tab"] as const) {
    for (const key of keysUnder("draft:", place)) {
      if (isObsolete(key.slice("draft:".length).replace(/@[^@]*$/, ""))) save(key, undefined, place);
    }
  }
}
