import { join } from "node:path";
import type { App } from "./support/app";
import { expect, test } from "./support/fixtures";
import { PIXEL, text, thinking, tool } from "./support/frames";

const domNodes = (app: App) => app.page.evaluate(() => document.querySelectorAll("*").length);

/** The event at the middle of the view, and how far down the page it is. */
const middleOfView = (app: App) =>
  app.transcript.evaluate((scroller) => {
    // The list takes no pointer events while it scrolls, so elementFromPoint would find nothing.
    const { top, height } = scroller.getBoundingClientRect();
    const row = [...scroller.querySelectorAll<HTMLElement>("[data-seq]")].find((candidate) => {
      const box = candidate.getBoundingClientRect();
      return box.top <= top + height / 3 && top + height / 3 < box.bottom;
    });
    return { seq: Number(row?.dataset.seq), top: Math.round(row?.getBoundingClientRect().top ?? 0) };
  });

async function settledMiddle(app: App) {
  let last = { seq: 0, top: 0 };
  await expect(async () => {
    const before = last;
    last = await middleOfView(app);
    expect(last.seq).toBeGreaterThan(0);
    expect(last).toEqual(before);
  }).toPass({ intervals: [300] });
  return last;
}

test("each kind of event has its place", async ({ sandbox, belay, app, page, context }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const id = await belay.newBlock("Everything", { agent: "claude" });
  sandbox.write(
    join(sandbox.home, "scripted-start"),
    [
      "init",
      thinking("First line.\n\nThe hidden rest."),
      tool("Bash", { command: "make test" }, "3 tests failed", true),
      tool("Edit", { file_path: `${sandbox.work}/a.txt`, old_string: "same\nold", new_string: "same\nnew" }, "Edited"),
      tool("Read", { file_path: "shot.png" }, [
        { type: "image", source: { type: "base64", media_type: "image/png", data: PIXEL } },
      ]),
      "err a warning on stderr",
      "out a line that is no frame",
      text("## Summary\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```go\nfunc main() {}\n```"),
    ].join("\n"),
  );
  await belay.ask(id, "go");
  await app.open(`/b/${id}`);
  const { transcript } = app;

  await expect(transcript.getByRole("heading", { name: "Summary" })).toBeVisible();
  await expect(transcript.getByRole("cell")).toHaveText(["1", "2"]);
  await expect(transcript.locator(".hljs-keyword")).toHaveText("func");
  await app.button("Copy code").click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe("func main() {}");
  await expect(transcript.getByRole("img", { name: /Attachment|image/i })).toHaveJSProperty("naturalWidth", 1);

  await expect(transcript).not.toContainText(/The hidden rest|3 tests failed|a warning on stderr|no frame/);
  await app.button(/Thought/).click();
  await expect(transcript).toContainText("The hidden rest.");
  await app.button(/Run make test Failed/).click();
  await expect(transcript).toContainText("3 tests failed");
  await app.button(/Edit a.txt \+1 −1/).click();
  await expect(transcript.locator("del")).toHaveText("old");
  await expect(transcript.locator("ins")).toHaveText("new");

  await app.choose("Actions", "Show stderr and raw lines");
  await expect(transcript).toContainText("a warning on stderr");
  await expect(transcript).toContainText("a line that is no frame");
});

test("Markdown is drawn as it streams, and a thought that is being read stays open", async ({
  sandbox,
  server,
  app,
}) => {
  const model = await sandbox.installClaude();
  await server.start();
  await app.open(`/b/${await server.newBlock("Live", { agent: "claude" })}`);
  await app.send("[[think Weighing it up. ;; gate thought ;; say It is **bold** and ;; gate rest ;; say `done`.]]");

  await app.button(/^Thinking…/).click();
  await fetch(`${model}/mock/gates/thought`, { method: "POST" });
  await expect(app.transcript.locator("[aria-busy] strong")).toHaveText("bold");
  await expect(app.button(/^Thought/)).toHaveAttribute("aria-expanded", "true");
  await fetch(`${model}/mock/gates/rest`, { method: "POST" });
  await expect(app.answers).toHaveText(["It is bold and done."]);
});

test("what an agent prints stays inert", async ({ belay, app, page }) => {
  const markup = '<img src="/elsewhere.png" onerror="document.title=1"><script>document.title=1</script>';
  const id = await belay.newBlock(markup, { agent: "claude" });
  const requested: string[] = [];
  page.on("request", (request) => /elsewhere/.test(request.url()) && requested.push(request.url()));
  await belay.ask(
    id,
    text(
      `[one](javascript:document.title=1) [two](JaVa&#x53;cript:x) [three](data:text/html,x) [four](#token=x) ${markup}\n\n![remote](${belay.url}elsewhere.png)`,
    ),
    tool("Bash", { command: markup }, markup),
  );
  await app.open(`/b/${id}`);
  await app.button(/^Run/).click();

  await expect(app.answers).toContainText(markup);
  await expect(page.locator("body img, body script, [onerror]")).toHaveCount(0);
  await expect(app.transcript.getByRole("link")).toHaveText(["Image: remote"]);
  await expect(page).toHaveTitle(`${markup} · Belay`);
  expect(requested).toEqual([]);
});

test("a long block opens at its end, and holds still under a stream while the person types", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const id = await belay.newBlock("Long", { agent: "claude" });
  const [gate, finish] = [join(sandbox.work, "gate"), join(sandbox.work, "finish")];
  const script = [
    "flood 20000 300",
    tool("Bash", { command: "cat big.log" }, `${"0123456789 ".repeat(460_000)}THE END`),
    "say The newest.",
    `await ${gate}`,
    ...Array(3).fill("stream 200 5ms\nsay A paragraph."),
    `await ${finish}`,
  ];
  sandbox.write(join(sandbox.home, "scripted-start"), ["init", ...script].join("\n"));
  await belay.send(id, "say Finished.");
  await expect.poll(async () => (await belay.block(id)).last_seq).toBeGreaterThan(20_003);

  const pages: string[] = [];
  page.on("request", (request) => request.url().includes("/events") && pages.push(new URL(request.url()).search));
  await app.open(`/b/${id}`);
  await expect(app.answers.last()).toHaveText("The newest.");
  await expect(app.answers.last()).toBeInViewport();
  expect(pages).toEqual(["?limit=100"]);

  await app.button(/cat big.log/).click();
  await app.button(/Show all \(5.1 MB\)/).click();
  await expect(async () => {
    await app.dialog.locator(".whole-text > *").evaluate((list) => list.scrollTo(0, list.scrollHeight));
    await expect(app.dialog).toContainText("THE END", { timeout: 500 });
  }).toPass();
  expect(await domNodes(app)).toBeLessThan(3000);
  await page.keyboard.press("Escape");

  await app.transcript.hover();
  await expect(async () => {
    await page.mouse.wheel(0, -2000);
    expect((await middleOfView(app)).seq).toBeLessThan(19_750);
  }).toPass({ intervals: [50], timeout: 60_000 });
  const held = await settledMiddle(app);

  sandbox.write(gate, "");
  await app.composer.pressSequentially("Typed while it streams.", { delay: 60 });
  await expect.poll(async () => (await belay.block(id)).last_seq).toBeGreaterThan(20_006);
  sandbox.write(finish, "");
  await expect(app.main.locator(".pane-header")).toContainText("Done");
  expect(await settledMiddle(app)).toEqual(held);
  await expect(app.composer).toHaveValue("Typed while it streams.");
  expect(await domNodes(app)).toBeLessThan(3000);

  await app.button("Jump to latest").click();
  await expect(app.answers.last()).toHaveText("Finished.");
  await expect(app.answers.last()).toBeInViewport();
});

test("scrolling up through earlier pages skips and repeats nothing", async ({ belay, app, page }) => {
  const id = await belay.newBlock("Pages", { agent: "claude" });
  await belay.ask(id, "flood 260 300");
  await app.open(`/b/${id}`);
  await app.transcript.hover();
  let last = await settledMiddle(app);
  const first = app.transcript.locator('[data-seq="1"]');
  while (!(await first.isVisible())) {
    await page.mouse.wheel(0, -500);
    let now = last;
    await expect(async () => {
      now = await middleOfView(app);
      expect(now.seq).toBeLessThan(last.seq);
    }).toPass({ intervals: [30], timeout: 30_000 });
    expect(last.seq - now.seq).toBeLessThan(30);
    last = now;
  }
});

test("the view follows a flood to its end", async ({ belay, app }) => {
  await app.open(`/b/${await belay.newBlock("Flood", { agent: "claude" })}`);
  await app.send("flood 10000 400\ntick 20 20ms\nsay The end.");
  await expect(app.transcript.getByText("The end.", { exact: true })).toBeInViewport();
  await expect(app.button("Jump to latest")).toBeHidden();
  expect(await domNodes(app)).toBeLessThan(3000);
});

test("search jumps to an event deep in a block, from where the reader can go on", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const id = await belay.newBlock("Haystack", { agent: "claude" });
  sandbox.write(
    join(sandbox.home, "scripted-start"),
    ["init", "flood 500 300", "say The needle is here.", "flood 250 300"].join("\n"),
  );
  await belay.ask(id, "say The last word.");
  await expect.poll(async () => (await belay.api<{ hits: unknown[] }>("GET", "/search?q=needle")).hits).toHaveLength(1);

  await app.open();
  await app.sidebar.getByRole("link", { name: "Search" }).click();
  await page.getByRole("searchbox").fill("needle");
  await expect(page.locator("mark")).toHaveText("needle");
  await app.main.getByRole("link", { name: "Haystack" }).click();
  await expect(app.transcript.locator("[data-found]")).toHaveText("The needle is here.");
  await settledMiddle(app);
  await expect(app.transcript.locator("[data-found]")).toBeInViewport();

  await app.transcript.hover();
  await expect(async () => {
    await page.mouse.wheel(0, 3000);
    await expect(app.answers.last()).toHaveText("The last word.", { timeout: 200 });
  }).toPass({ intervals: [50] });
});
