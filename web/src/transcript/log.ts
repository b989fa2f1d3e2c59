import { batch, type Signal, signal } from "@preact/signals";
import type { Delta } from "../api/frames";
import { messageOf } from "../api/http";
import type { Subscriber } from "../api/socket";
import type { BlockEvent } from "../api/types";
import { type Stretch, Stretches } from "../rewind/stretches";

/** Where a log gets a block's events. */
export interface Source {
  page(query: { after?: number; before?: number; limit: number }): Promise<BlockEvent[]>;
  subscribe(subscriber: Subscriber): () => void;
}

/** Text that is still being written. */
export interface LiveItem {
  id: string;
  kind: Delta["kind"];
  text: Signal<string>;
}

/** A run of consecutive events, less those that are folded under a rewind. */
export interface Span {
  events: readonly BlockEvent[];
  live: readonly LiveItem[];
  stretches: readonly Stretch[];
  /** Whether it reaches the newest event, and so grows by itself. */
  attached: boolean;
  /** Whether it differs from the last span at its start, so that a view should hold its position from the end. */
  shifted: boolean;
}

const PAGE = 100;
/** A span is cut back to KEPT_WEIGHT when it passes MOST_WEIGHT. A small event weighs 1. */
export const MOST_WEIGHT = 2000;
const KEPT_WEIGHT = 1200;
const CHARACTERS_PER_WEIGHT = 4000;
const FLUSH_MS = 50;

/** A bounded window on one block's events, which can move to either end of a log of any length. */
export class Log {
  readonly span = signal<Span>();
  readonly error = signal<string>();
  /** Set by the view. A reader who is at the end loses old events to new ones; one who is not keeps them. */
  following = true;

  private readonly arrived: BlockEvent[] = [];
  private readonly unfinished = new Map<string, { item: LiveItem; text: string }>();
  private readonly stretches = new Stretches();
  private unsubscribe?: () => void;
  private flushTimer?: ReturnType<typeof setTimeout>;
  /** Identifies the page being fetched. A reply to any other is dropped. */
  private fetching?: object;

  constructor(private readonly source: Source) {}

  /** Starts again at the newest page, or at the page around an event. */
  open(around?: number): Promise<void> {
    const query = around === undefined ? {} : { after: Math.max(0, around - PAGE / 2) };
    return this.fetch(query, (events) => {
      this.detach();
      this.following = around === undefined;
      this.stretches.learn(events, around);
      this.publish(events, { attach: around === undefined || events.length < PAGE });
    });
  }

  async loadOlder(): Promise<void> {
    const first = this.events[0]?.seq ?? 1;
    const before = this.stretches.nearestShown(first - 1, "older") + 1;
    if (this.fetching || before === 1) return;
    await this.fetch({ before }, (older) => {
      if (this.events[0]?.seq !== first) return;
      this.stretches.learn(older);
      this.publish([...older, ...this.events], { shifted: true });
      this.flushSoon();
    });
  }

  async loadNewer(): Promise<void> {
    const last = this.cursor();
    if (this.fetching || this.unsubscribe) return;
    await this.fetch({ after: this.stretches.nearestShown(last + 1, "newer") - 1 }, (newer) => {
      if (this.cursor() !== last) return;
      if (this.stretches.learn(newer, last)) return void this.open(last);
      this.publish([...this.events, ...newer], { attach: newer.length < PAGE });
      this.flushSoon("start");
    });
  }

  /** Folds or unfolds what a rewind dropped. What is above that stays, and what follows is read again. */
  toggle(stretch: Stretch): Promise<void> {
    const { first, divider, folded } = stretch;
    return this.fetch({ after: (folded ? first : divider.seq) - 1 }, (page) => {
      this.detach();
      this.stretches.fold(stretch, !folded);
      this.stretches.learn(page);
      this.publish([...this.events.filter(({ seq }) => seq < first), ...page], { attach: page.length < PAGE });
    });
  }

  close(): void {
    this.fetching = undefined;
    this.detach();
  }

  private get events(): readonly BlockEvent[] {
    return this.span.peek()?.events ?? [];
  }

  private cursor(): number {
    return (this.arrived.at(-1) ?? this.events.at(-1))?.seq ?? 0;
  }

  private async fetch(query: { after?: number; before?: number }, take: (events: BlockEvent[]) => void): Promise<void> {
    const ticket = {};
    this.fetching = ticket;
    try {
      const events = await this.source.page({ ...query, limit: PAGE });
      if (this.fetching !== ticket) return;
      this.error.value = undefined;
      take(events);
    } catch (error) {
      if (this.fetching === ticket) this.error.value = messageOf(error);
    } finally {
      if (this.fetching === ticket) this.fetching = undefined;
    }
  }

  private publish(events: readonly BlockEvent[], { attach = false, shifted = false } = {}): void {
    const live = [...this.unfinished.values()].map(({ item }) => item);
    const attached = attach || this.unsubscribe !== undefined;
    this.span.value = { events: this.stretches.shown(events), live, stretches: this.stretches.all, shifted, attached };
    if (!attach) return;
    this.unsubscribe = this.source.subscribe({
      cursor: () => this.cursor(),
      onEvents: (received) => this.receive(received),
      onDelta: (delta) => this.extend(delta),
      onError: (detail) => {
        this.error.value = detail;
      },
    });
  }

  private detach(): void {
    this.unsubscribe?.();
    this.unsubscribe = undefined;
    clearTimeout(this.flushTimer);
    this.flushTimer = undefined;
    this.arrived.length = 0;
    this.unfinished.clear();
  }

  private receive(events: BlockEvent[]): void {
    for (const event of events) {
      // Frames of an earlier subscription may still be on their way. This one will send what they skip.
      if (event.seq !== this.cursor() + 1) continue;
      this.arrived.push(event);
      if (event.rewind && this.stretches.learn([event])) void this.open();
      if (event.item) this.unfinished.delete(event.item);
      if (event.type === "result" || event.outcome === "interrupted") this.unfinished.clear();
    }
    // Timers are slow in a hidden tab, and must not be all that bounds this.
    if (this.arrived.length > MOST_WEIGHT) this.flush();
    else this.flushSoon();
  }

  private extend({ item: id, kind, text, replace }: Delta): void {
    const entry = this.unfinished.get(id) ?? { item: { id, kind, text: signal("") }, text: "" };
    entry.text = replace ? text : entry.text + text;
    // An item is emptied when the model starts its reply again.
    if (entry.text) this.unfinished.set(id, entry);
    else this.unfinished.delete(id);
    this.flushSoon();
  }

  private flushSoon(cut?: "start"): void {
    // Every log keeps the same beat, so that four panes cost one layout and one frame.
    this.flushTimer ??= setTimeout(() => this.flush(cut), FLUSH_MS - (Date.now() % FLUSH_MS));
  }

  private flush(cut?: "start"): void {
    clearTimeout(this.flushTimer);
    this.flushTimer = undefined;
    batch(() => {
      for (const { item, text } of this.unfinished.values()) item.text.value = text;
      if (countWithin(this.events, MOST_WEIGHT) < this.events.length) this.trim(cut === "start" || this.following);
      else if (this.arrived.length > 0 || this.liveChanged()) this.append();
    });
  }

  private liveChanged(): boolean {
    const shown = this.span.peek()?.live ?? [];
    return shown.length !== this.unfinished.size || shown.some((item) => this.unfinished.get(item.id)?.item !== item);
  }

  private append(): void {
    this.publish([...this.events, ...this.arrived.splice(0)]);
    this.flushSoon();
  }

  // A view can hold its position through a change at one end only, so trimming is a step of its own.
  private trim(atStart: boolean): void {
    if (atStart) {
      this.publish(this.events.slice(-countWithin(this.events.toReversed(), KEPT_WEIGHT)), { shifted: true });
      this.flushSoon();
    } else {
      this.detach();
      this.publish(this.events.slice(0, countWithin(this.events, MOST_WEIGHT)));
    }
  }
}

const weights = new WeakMap<BlockEvent, number>();

/** How many of the first events fit in a weight. */
function countWithin(events: readonly BlockEvent[], limit: number): number {
  let total = 0;
  const over = events.findIndex((event) => {
    const weight = weights.get(event) ?? Math.ceil(JSON.stringify(event).length / CHARACTERS_PER_WEIGHT);
    weights.set(event, weight);
    total += weight;
    return total > limit;
  });
  return over === -1 ? events.length : Math.max(1, over);
}
