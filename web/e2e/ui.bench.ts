import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { expect, test } from "./support/fixtures";

// Each figure is printed with its baseline from the same run.

const ROUNDS = 15;
const STREAM_MINUTES = Number(process.env.STREAM_MINUTES ?? 10);

const quantile = (values: number[], share: number) =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length * share)] ?? Number.NaN;
const median = (values: number[]) => quantile(values, 0.5);

function report(what: string, value: number, baseline: number, unit: string): number {
  console.log(
    `${what}: ${value.toFixed(1)} ${unit} against ${baseline.toFixed(1)} ${unit}, ratio ${(value / baseline).toFixed(2)}`,
  );
  return value / baseline;
}

/** The milliseconds from asking for a block until the frame that shows its last answer. */
function timeToOpen(page: Page, id: string): Promise<number> {
  return page.evaluate(async (blockId) => {
    const frame = () => new Promise(requestAnimationFrame);
    location.hash = "#/";
    await new Promise((resolve) => setTimeout(resolve, 300));
    const start = performance.now();
    location.hash = `#/b/${blockId}`;
    for (;;) {
      await frame();
      const end = document.querySelector('[data-type="result"]');
      if (end?.checkVisibility({ visibilityProperty: true }) && end.getBoundingClientRect().bottom <= innerHeight)
        return performance.now() - start;
    }
  }, id);
}

function countNodes(page: Page): Promise<number> {
  return page.evaluate(() => {
    const walker = document.createTreeWalker(document);
    let count = 0;
    while (walker.nextNode()) count++;
    return count;
  });
}

/** For each key of a sentence, the milliseconds from its press until after the next frame. */
async function typingDelays(page: Page): Promise<number[]> {
  const composer = page.getByRole("textbox", { name: "Message" }).first();
  await composer.fill("");
  const measured = await composer.evaluateHandle((area) => {
    const delays: number[] = [];
    area.onkeydown = ({ timeStamp }) =>
      requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - timeStamp)));
    return delays;
  });
  await composer.pressSequentially("The quick brown fox jumps over the lazy dog. ".repeat(3), {
    delay: 70,
    timeout: 0,
  });
  return measured.jsonValue();
}

test("first load", async ({ belay, app, page }) => {
  const id = await belay.newBlock("Small");
  await belay.ask(id, "say hello");
  await app.open(`/b/${id}`);
  await expect(app.answers).toHaveText("hello");
  const bytes = await page.evaluate(() =>
    (performance.getEntriesByType("resource") as PerformanceResourceTiming[])
      .filter(({ name }) => /\.(js|css)$/.test(name))
      .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0),
  );
  expect(report("Compressed script and style, against the budget", bytes / 1000, 150, "KB")).toBeLessThan(1);
});

test("opening a long block", async ({ belay, app, page }) => {
  const blockOf = async (events: number) => {
    const id = await belay.newBlock(`${events} events`, { agent: "claude" });
    await belay.ask(id, `flood ${events - 2} 500`);
    return id;
  };
  const [short, long] = [await blockOf(20), await blockOf(50_000)];
  await app.open();

  const times = { short: [] as number[], long: [] as number[] };
  for (let round = 0; round < ROUNDS; round++) {
    times.short.push(await timeToOpen(page, short));
    times.long.push(await timeToOpen(page, long));
  }
  const nodes = await countNodes(page);
  expect
    .soft(report("Opening 50,000 events, against 20", median(times.long), median(times.short), "ms"))
    .toBeLessThanOrEqual(1.3);
  expect.soft(report("DOM nodes, against the budget", nodes, 3000, "nodes")).toBeLessThan(1);
});

test("a diff of 1,000 files", async ({ sandbox, belay, app, page }) => {
  const paths = Array.from({ length: 1000 }, (_, index) => `src/part${index % 20}/file${index}.ts`);
  const code = (unit: string) =>
    Array.from({ length: 40 }, (_, n) => `export const size${n} = measure(${n}, "${n % 4 ? "cm" : unit}");\n`).join("");
  sandbox.repository(sandbox.work, Object.fromEntries(paths.map((path) => [path, code("cm")])));
  const id = await belay.newBlock("Large");
  for (const path of paths) sandbox.write(join(sandbox.work, path), code("mm"));
  await app.open(`/b/${id}:changes`);
  await expect(app.main).toContainText("1,000 files changed");
  await expect(page.locator(".hljs-keyword").first()).toBeVisible();
  expect.soft(report("DOM nodes, against the budget", await countNodes(page), 3000, "nodes")).toBeLessThan(1);

  await app.button("Side by side").click();
  await page.getByRole("region", { name: "Diff" }).evaluate((list) => list.scrollTo(0, list.scrollHeight / 2));
  await expect(page.getByLabel("Viewed src/part0/file0.ts")).toBeHidden();
  await expect(page.locator(".review-pair").first()).toBeVisible();
  expect.soft(report("Side by side and half-way down", await countNodes(page), 3000, "nodes")).toBeLessThan(1);
});

test("an idle overview", async ({ sandbox, server, app, page }) => {
  sandbox.repository(sandbox.work, { "a.txt": "before\n" });
  const trace = sandbox.write(join(sandbox.dir, "git-trace"), "");
  sandbox.env.GIT_TRACE = trace;
  const gitRuns = () => readFileSync(trace, "utf8").split("trace: built-in: git ").length - 1;
  await server.start();
  for (let index = 0; index < 10; index++) {
    const id = await server.newBlock(`Task ${index}`, { worktree: true });
    sandbox.write(join((await server.block(id)).cwd, "a.txt"), "after\n");
    await server.api("GET", `/blocks/${id}/git`);
  }
  const before = gitRuns();
  await app.open();
  await expect(page.locator(".branch-state")).toContainText(Array(10).fill("+1−1"));
  await page.waitForTimeout(10_000);
  expect(report("Git commands in 10 s, against making its ten worktrees", gitRuns() - before, before, "runs")).toBe(0);
});

test("ten streaming agents", async ({ belay, app, page, context }) => {
  const ids: string[] = [];
  for (let index = 0; index < 10; index++) ids.push(await belay.newBlock(`Agent ${index}`, { agent: "claude" }));
  await app.open(`/b/${ids.slice(0, 4).join()}`);
  const idle = await typingDelays(page);

  // Each agent fills a pane's window of events, and then sends 50 deltas and 5 whole events a second.
  const second = "stream 50 20ms\nflood 5 400";
  for (const id of ids)
    await belay.send(id, "flood 2000 400", ...Array(Math.ceil(STREAM_MINUTES * 60) + 300).fill(second));
  await expect(page.locator("[aria-busy]").first()).toBeAttached();
  // The server is still indexing that first burst.
  await page.waitForTimeout(5000);
  const busy = await typingDelays(page);
  report("Typing delay (median), streaming against idle", median(busy), median(idle), "ms");
  report("Typing delay (95th percentile), streaming against idle", quantile(busy, 0.95), quantile(idle, 0.95), "ms");
  expect.soft(quantile(busy, 0.95)).toBeLessThan(100);

  const devtools = await context.newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const metrics = async () =>
    Object.fromEntries((await devtools.send("Performance.getMetrics")).metrics.map(({ name, value }) => [name, value]));
  const before = await metrics();
  await page.waitForTimeout(10_000);
  const after = await metrics();
  report(
    "The main thread's work, against the time that passed",
    after.TaskDuration - before.TaskDuration,
    after.Timestamp - before.Timestamp,
    "s",
  );

  const heap: number[] = [];
  for (let sample = 0; sample < 30; sample++) {
    await page.waitForTimeout(STREAM_MINUTES * 2000);
    await devtools.send("HeapProfiler.collectGarbage");
    heap.push((await devtools.send("Runtime.getHeapUsage")).usedSize / 1e6);
  }
  await expect(app.sidebar.getByRole("link", { name: "Working" })).toHaveCount(10);
  const growth = report(
    `Heap over ${STREAM_MINUTES} minutes, last third against middle third`,
    median(heap.slice(20)),
    median(heap.slice(10, 20)),
    "MB",
  );
  console.log(`Heap samples (MB): ${heap.map((size) => size.toFixed(1)).join(" ")}`);
  expect.soft(growth).toBeLessThan(1.1);
});
