import type { BlockEvent } from "../api/types";

/** The events that a rewind dropped: from `first` up to its divider. A later stretch may hold an earlier one. */
export interface Stretch {
  first: number;
  divider: BlockEvent;
  folded: boolean;
}

export const holds = ({ first, divider }: Stretch, seq: number) => first <= seq && seq < divider.seq;

/** What a log has learnt of its rewinds, from the dividers that it has met. */
export class Stretches {
  all: readonly Stretch[] = [];
  private readonly undone = new Set<number>();

  /**
   * Takes note of the dividers among some events. A stretch begins folded, unless it holds the event that is being read.
   * Returns whether an undo has brought back events that were folded away.
   */
  learn(events: readonly BlockEvent[], reading = 0): boolean {
    const dividers = events.filter(({ rewind }) => rewind?.conversation);
    for (const { rewind } of dividers) if (rewind?.undoes) this.undone.add(rewind.undoes);
    const broughtBack = this.all.some(({ divider, folded }) => folded && this.undone.has(divider.seq));

    const known = new Map(this.all.map((stretch) => [stretch.divider.seq, stretch]));
    for (const divider of dividers) {
      if (!divider.rewind || divider.rewind.undoes || known.has(divider.seq)) continue;
      known.set(divider.seq, { first: divider.rewind.first_seq, divider, folded: true });
    }
    this.all = [...known.values()]
      .filter(({ divider }) => !this.undone.has(divider.seq))
      .map((stretch) => (holds(stretch, reading) ? { ...stretch, folded: false } : stretch));
    return broughtBack;
  }

  fold({ divider }: Stretch, folded: boolean): void {
    this.all = this.all.map((stretch) => (stretch.divider.seq === divider.seq ? { ...stretch, folded } : stretch));
  }

  /** The events that are not folded away. */
  shown(events: readonly BlockEvent[]): readonly BlockEvent[] {
    return this.all.length === 0 ? events : events.filter(({ seq }) => !this.hiding(seq));
  }

  /** The nearest event that is not folded away, from `seq` on in one direction. Before the first it is 0. */
  nearestShown(seq: number, direction: "older" | "newer"): number {
    const stretch = this.hiding(seq);
    return stretch
      ? this.nearestShown(direction === "older" ? stretch.first - 1 : stretch.divider.seq, direction)
      : seq;
  }

  private hiding(seq: number): Stretch | undefined {
    return this.all.find((stretch) => stretch.folded && holds(stretch, seq));
  }
}
