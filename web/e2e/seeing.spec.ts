import { expect, test } from "./support/fixtures";
import { text, tool } from "./support/frames";

const lines = (count: number, line: (number: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index + 1)).join("\n");

test("rows of mixed height open at the newest message, and only the reader ends following", async ({
  belay,
  app,
  page,
}) => {
  const id = await belay.newBlock("Mixed");
  for (const prompt of ["say 1", "say 2", "say 3", "say 4", "say 5", "help", "say 6"]) await belay.ask(id, prompt);
  await app.open(`/b/${id}`);
  const below = () => app.transcript.evaluate((list) => list.scrollHeight - list.scrollTop - list.clientHeight);
  const jump = app.button("Jump to latest");

  for (const [index, height] of [860, 600, 420].entries()) {
    await page.setViewportSize({ width: 1360, height });
    await page.reload();
    await expect(app.answers.last()).toBeInViewport();
    await belay.ask(id, "help");
    await belay.ask(id, `say newest ${index}`);
    await expect(app.answers.filter({ hasText: `newest ${index}` })).toBeInViewport();
    await expect.poll(below).toBeLessThan(2);
    await expect(jump).toBeHidden();
  }

  await app.transcript.hover();
  for (const scrollUp of [() => page.mouse.wheel(0, -300), () => app.transcript.press("PageUp")]) {
    await scrollUp();
    await expect(jump).toBeVisible();
    await belay.ask(id, "say unseen");
    await expect.poll(below).toBeGreaterThan(100);
    await jump.click();
    await expect.poll(below).toBeLessThan(2);
  }
});

test("a search hit is unfolded, in view and marked, however deep it lies", async ({ belay, app, page }) => {
  const id = await belay.newBlock("Deep", { agent: "claude" });
  const around = (count: number, at: number, word: string) =>
    lines(count, (number) => (number === at ? `the ${word} is here` : `line ${number} of plain filler`));
  await belay.ask(id, tool("Bash", { command: "make" }, around(300, 150, "Zébra")), "say Built.");
  await belay.ask(id, text(around(400, 380, "quokka")), "say Explained.");
  await belay.ask(id, tool("Bash", { command: "cat log" }, around(20_000, 19_000, "narwhal")), "say Read.");
  await belay.ask(id, "flood 30 300");
  await app.open();

  for (const [query, word] of Object.entries({ zebra: "Zébra", "quok*": "quok", narwhal: "narwhal" })) {
    await expect.poll(async () => (await belay.api<{ hits: [] }>("GET", `/search?q=${query}`)).hits).toHaveLength(2);
    await page.goto(`${belay.url}#/search?q=${query}`);
    await app.main.getByRole("link", { name: "Deep" }).first().click();
    await expect(app.transcript.locator("mark")).toHaveText(word);
    await expect(app.transcript.locator("mark")).toBeInViewport({ ratio: 1 });
  }
});

test("Import finds the 120th conversation, Back restores the list, and a lost directory is replaced", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  for (let index = 0; index < 119; index++) sandbox.conversation(sandbox.work, `Chore ${index}`);
  sandbox.conversation(`${sandbox.home}/gone`, "The oldest puzzle", new Date(Date.now() - 86_400_000));
  await app.open("/import");
  const rows = app.main.getByRole("listitem");

  await page.getByRole("searchbox").fill("chore");
  await page.waitForResponse(/q=chore/);
  await app.button("Show more").click();
  await expect(rows).toHaveCount(119);
  await app.button("Import", rows.nth(110)).click();
  await expect(app.composer).toBeVisible();
  await page.goBack();
  await expect(page.getByRole("searchbox")).toHaveValue("chore");
  await expect(app.button("Open", rows.nth(110))).toBeInViewport();

  await page.getByRole("searchbox").fill("puzzle");
  await expect(rows).toHaveText([/The oldest puzzle.*Directory gone/]);
  await app.button("Import").click();
  await app.dialog.getByLabel("Directory").fill("~/project");
  await app.button("Import", app.dialog).click();
  await expect(app.transcript).toContainText("The oldest puzzle");
  expect((await belay.block(page.url().split("/").at(-1) ?? "")).cwd).toBe(sandbox.work);
});

test("an archived block, a subagent and an archived batch item are found by name", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const lead = await belay.newBlock("Usage of the old API", { subagents: true });
  await belay.api("POST", `/blocks/${lead}/subagents`, { tasks: [{ name: "scout", prompt: "say seen" }] });
  const batch = { defaults: { agent: "demo", cwd: sandbox.work }, items: [{ name: "Lone item", prompt: "say hi" }] };
  const { id } = await belay.api<{ id: string }>("POST", "/batches?wait=true", batch);
  const { blocks } = await belay.api<{ blocks: { id: string }[] }>("GET", `/blocks?batch_id=${id}`);
  for (const shelved of [blocks[0]?.id, await belay.newBlock("Shelved spike")]) {
    await belay.api("PATCH", `/blocks/${shelved}`, { archived: true });
  }
  await app.open("/archive");
  await expect(app.main.getByRole("listitem")).toHaveCount(2);
  await page.getByRole("searchbox").fill("lone");
  await expect(app.main.getByRole("listitem")).toHaveText([/Lone item/]);

  for (const [query, first] of Object.entries({ spike: "Shelved spike", scout: "scout", usage: "Usage" })) {
    await page.keyboard.press("Control+k");
    await page.keyboard.type(query);
    await expect(page.getByRole("option").first()).not.toContainText("Search transcripts");
    await page.keyboard.press("Enter");
    await expect(app.main.getByRole("heading", { name: first, exact: true })).toBeVisible();
  }
});
