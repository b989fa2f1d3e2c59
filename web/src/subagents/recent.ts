const MOST_KEPT = 8;

/** Keeps the transcripts that were opened last, so that going back to one is instant. */
export class RecentLeases {
  private readonly held = new Map<string, { release(): void }>();

  constructor(private readonly lease: (id: string) => { release(): void }) {}

  touch(id: string): void {
    const lease = this.held.get(id) ?? this.lease(id);
    this.held.delete(id);
    this.held.set(id, lease);
    this.keepLast(MOST_KEPT);
  }

  releaseAll(): void {
    this.keepLast(0);
  }

  private keepLast(count: number): void {
    for (const [id, lease] of this.held) {
      if (this.held.size <= count) return;
      lease.release();
      this.held.delete(id);
    }
  }
}
