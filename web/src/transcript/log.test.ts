import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Subscriber } from "../api/socket";
import type { BlockEvent } from "../api/types";
import { Log, MOST_WEIGHT, type Source } from "./log";

/** A block's events, served the way the server serves them. */
class FakeBlock implements Source {
  events: BlockEvent[] = [];
  subscriber?: Subscriber;

  add(count: number, fields: Partial<BlockEvent> = {}): void {
    const added = Array.from(
      { length: count },
      (_, index): BlockEvent => ({ seq: this.events.length + index + 1, time: "", type: "text", ...fields }),
    );
    this.events.push(...added);
    this.subscriber?.onEvents(added);
  }

  async page({ after, before, limit }: Parameters<Source["page"]>[0]) {
    return after === undefined
      ? this.events.slice(0, before && before - 1).slice(-limit)
      : this.events.slice(after, after + limit);
  }

  subscribe(subscriber: Subscriber) {
    this.subscriber = subscriber;
    return () => {
      this.subscriber = undefined;
    };
  }
}

async function opened(count: number, around?: number) {
  const block = new FakeBlock();
  block.add(count);
  const log = new Log(block);
  await log.open(around);
  return { block, log };
}

/** The first and last seq shown, after checking that there is no gap or duplicate between them. */
function shown(log: Log): [number, number] {
  vi.runAllTimers();
  const seqs = log.span.value?.events.map(({ seq }) => seq) ?? [];
  const [first = 0] = seqs;
  expect(seqs).toEqual(seqs.map((_, index) => first + index));
  return [first, first + seqs.length - 1];
}

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test("opens at the newest page, and grows at both ends", async () => {
  const { block, log } = await opened(250);
  expect(shown(log)).toEqual([151, 250]);
  block.add(5);
  await log.loadOlder();
  expect(log.span.value).toMatchObject({ shifted: true });
  expect(shown(log)).toEqual([51, 255]);
});

test("ignores events that it has, and those that come too early", async () => {
  const { block, log } = await opened(3);
  block.subscriber?.onEvents([2, 3, 4, 9].map((seq) => ({ seq, time: "", type: "text" })));
  expect(block.subscriber?.cursor()).toBe(4);
  expect(shown(log)).toEqual([1, 4]);
});

test("drops old events for a reader at the end", async () => {
  const { block, log } = await opened(10);
  for (let burst = 0; burst < 20; burst++) block.add(1000);
  const [first, last] = shown(log);
  expect(last).toBe(20_010);
  expect(last - first).toBeLessThan(MOST_WEIGHT);
});

test("keeps old events for a reader who is not, and catches up as they read on", async () => {
  const { block, log } = await opened(10);
  log.following = false;
  block.add(2500);
  expect(shown(log)).toEqual([1, MOST_WEIGHT]);
  expect(block.subscriber).toBeUndefined();

  while (!log.span.value?.attached) {
    await log.loadNewer();
    shown(log);
  }
  block.add(1);
  expect(shown(log)[1]).toBe(2511);
});

test("holds fewer events when they are large", async () => {
  const { block, log } = await opened(1);
  block.add(100, { text: "x".repeat(250_000) });
  const [first, last] = shown(log);
  expect(last - first).toBeLessThan(35);
});

test("opens around an event without subscribing", async () => {
  const { block, log } = await opened(1000, 400);
  expect(shown(log)).toEqual([351, 450]);
  expect(block.subscriber).toBeUndefined();
});

test("builds unfinished text from deltas until its event or a result comes", async () => {
  const { block, log } = await opened(1);
  const delta = (item: string, text: string, replace = false) =>
    block.subscriber?.onDelta({ item, kind: "text", text, replace });
  const live = () => shown(log) && log.span.value?.live.map(({ text }) => text.value);

  delta("a", "Hel");
  delta("a", "lo");
  delta("retried", "lost");
  delta("retried", "", true);
  delta("b", "skipped");
  delta("b", "Whole", true);
  expect(live()).toEqual(["Hello", "Whole"]);
  block.add(1, { item: "a" });
  expect(live()).toEqual(["Whole"]);
  block.add(1, { type: "result" });
  expect(live()).toEqual([]);
});

test("leaves no subscription or timer when closed, even while it is loading", async () => {
  const { block, log } = await opened(1);
  block.add(1);
  const reopening = log.open();
  log.close();
  await reopening;
  expect(block.subscriber).toBeUndefined();
  expect(vi.getTimerCount()).toBe(0);
});

const rewindTo = (first_seq: number, undoes?: number): Partial<BlockEvent> => ({
  type: "divider",
  rewind: { before_turn: 2, conversation: true, files: true, first_seq, undoes },
});

function seqsIn(log: Log): number[] {
  vi.runAllTimers();
  return log.span.value?.events.map(({ seq }) => seq) ?? [];
}

test("what a rewind dropped is passed over unread, however long, until it is unfolded or brought back", async () => {
  const { block, log } = await opened(10_000);
  const page = vi.spyOn(block, "page");
  block.add(1, rewindTo(4));
  expect(seqsIn(log)).toEqual([10_001]);
  await log.loadOlder();
  expect(seqsIn(log)).toEqual([1, 2, 3, 10_001]);
  expect(page).toHaveBeenCalledTimes(1);

  const toggle = () => Promise.all(log.span.value?.stretches.map((stretch) => log.toggle(stretch)) ?? []);
  await toggle();
  expect(shown(log)).toEqual([1, 103]);
  await toggle();
  block.add(1);
  expect(seqsIn(log)).toEqual([1, 2, 3, 10_001, 10_002]);

  block.add(1, rewindTo(4, 10_001));
  await vi.runAllTimersAsync();
  expect(shown(log)).toEqual([9904, 10_003]);
  expect(log.span.value?.stretches).toEqual([]);
});

test("a log that opens inside dropped turns leaves those unfolded, and folds the others", async () => {
  const block = new FakeBlock();
  block.add(20);
  block.add(1, rewindTo(10));
  block.add(99);
  block.add(1, rewindTo(5));
  const log = new Log(block);
  await log.open(30);
  await log.loadNewer();
  expect(seqsIn(log)).toEqual(block.events.map(({ seq }) => seq).filter((seq) => seq < 10 || seq > 20));
});
