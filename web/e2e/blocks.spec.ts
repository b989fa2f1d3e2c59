import { existsSync } from "node:fs";
import { join } from "node:path";
import MarkdownIt from "markdown-it";
import { expect, test } from "./support/fixtures";
import { request } from "./support/frames";

test("up to four panes stand side by side, with the layout in the URL", async ({ belay, app, page }) => {
  const names = ["One", "Two", "Three", "Four", "Five"];
  const ids: string[] = [];
  for (const name of names) ids.push(await belay.newBlock(name));
  await app.open(`/b/${ids[0]}`);
  for (const name of names.slice(1)) await app.sidebar.getByRole("link", { name }).click({ modifiers: ["Shift"] });

  await page.reload();
  await expect(app.main.getByRole("heading", { level: 2 }).filter({ hasNotText: "Ready" })).toHaveText([
    "One",
    "Two",
    "Three",
    "Five",
  ]);
  await app.pane("Two").getByRole("textbox").fill("say only here");
  await page.keyboard.press("Enter");
  await expect(app.pane("Two")).toContainText("Done");
  await expect(app.answers).toHaveText(["only here"]);

  await app.button("Close the pane", app.pane("One")).click();
  await expect(page).toHaveURL(`${belay.url}#/b/${ids[1]},${ids[2]},${ids[4]}`);
  await belay.api("DELETE", `/blocks/${ids[2]}`);
  await expect(page.getByText("This block does not exist")).toBeVisible();

  await page.setViewportSize({ width: 390, height: 844 });
  await app.button(/Five/).click();
  await expect(app.pane("Five")).toBeVisible();
  await expect(app.pane("Two")).toBeHidden();
});

test("a long request keeps its buttons in view in a small pane, and says that it has more", async ({
  belay,
  app,
  page,
}) => {
  const ids: string[] = [];
  for (const name of ["Long", "Short", "Three", "Four"]) ids.push(await belay.newBlock(name, { agent: "claude" }));
  await belay.ask(`${ids[0]}`, request("Bash", { command: `${"true\n".repeat(30)}echo the end` }));
  await belay.ask(`${ids[1]}`, request("Bash", { command: "true" }));
  await page.setViewportSize({ width: 1280, height: 720 });
  await app.open(`/b/${ids.join()}`);

  await expect(app.button("Deny", app.pane("Long"))).toBeInViewport({ ratio: 1 });
  await app.button("Show all").click();
  await expect(app.button("Show less", app.pane("Long"))).toBeVisible();
  expect(
    await app
      .pane("Long")
      .locator(".request-body")
      .evaluate((body) => body.scrollHeight - body.clientHeight),
  ).toBeLessThan(2);
});

test("a block is renamed, exported, forked onto another agent, archived and brought back", async ({
  belay,
  app,
  page,
}) => {
  const id = await belay.newBlock("Draft");
  await belay.ask(id, "say The past.");
  await belay.ask(id, "- A list", "  ```", "  a[0] < b", "  ```", "", "<b>Raw</b>", "", "    c[1] < d");
  await app.open(`/b/${id}`);

  await app.choose("Actions", "Rename");
  await page.getByLabel("Name", { exact: true }).fill("Final");
  await page.keyboard.press("Enter");
  await expect(page).toHaveTitle("Final · Belay");

  const exported = new MarkdownIt({ html: true }).render(await app.download("Actions", "Export as Markdown"));
  expect(exported).toContain("The past.");
  expect(exported).toMatch(/<li>A list\s*<pre><code>a\[0\] &lt; b\n<\/code>.*&lt;b&gt;Raw.*<code>c\[1\] &lt; d\n</s);
  const lines = (await app.download("Actions", "Export as JSONL")).trim().split("\n");
  expect(lines.map((line) => JSON.parse(line).type)).toEqual(expect.arrayContaining(["user", "text", "result"]));

  await app.choose("Actions", "Fork");
  await app.dialog.getByLabel("Agent").selectOption("claude");
  await app.button("Fork", app.dialog).click();
  await expect(app.pane("Final (fork)")).toContainText(/claude.*The past\./);

  await app.choose("Actions", "Archive", app.pane("Final"));
  await expect(app.sidebar.getByRole("link", { name: "Final" })).toHaveCount(1);
  await app.sidebar.getByRole("link", { name: "Archive" }).click();
  await app.choose("Actions for Final", "Unarchive");
  await expect(page.getByText("Nothing is archived")).toBeVisible();
  await expect(app.sidebar.getByRole("link", { name: "Final" })).toHaveCount(2);
});

test("a block in its own worktree shows its changes, and its work is not discarded unasked", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  sandbox.repository(sandbox.work, { "notes.txt": "before\n", ".gitignore": ".env\n" });
  await app.open();
  await app.button("New block", app.sidebar).click();
  await app.dialog.getByLabel("Agent", { exact: true }).selectOption("demo");
  await page.getByLabel("Own git worktree").check();
  await app.button("Create", app.dialog).click();
  await app.send("run echo after > notes.txt; echo new > added.txt");
  await app.button("Allow").click();
  await expect(app.transcript).toContainText("Done");
  const { cwd } = await belay.block(page.url().split("/").at(-1) ?? "");
  expect(existsSync(join(sandbox.work, "added.txt"))).toBe(false);

  await app.button("Changes").click();
  await expect(app.main).toContainText("2 files changed");
  await expect(page.locator("del")).toHaveText("before");
  await expect(page.locator("ins")).toHaveText(["new", "after"]);

  for (let index = 0; index < 40; index++) sandbox.write(join(cwd, `new/${index}.txt`), "");
  await app.choose("Actions", "Delete");
  await expect(app.dialog).toContainText("Its worktree holds work42 files with uncommitted changesKeep");
  await app.button("Delete", app.dialog).click();
  await expect(page.getByText("Start your first agent")).toBeVisible();
  expect(existsSync(join(cwd, "added.txt"))).toBe(true);

  const other = await belay.newBlock("Abandoned", { worktree: true });
  const scrap = sandbox.write(join((await belay.block(other)).cwd, ".env"), "");
  const left = await belay.block(await belay.newBlock("Left", { worktree: true }));
  await belay.api("PATCH", `/blocks/${other}`, { cwd: left.cwd });
  await belay.api("DELETE", `/blocks/${left.id}`);
  await app.choose("Actions for Abandoned", "Delete");
  await expect(app.dialog).toContainText(new RegExp(`2 worktrees, on .*${left.worktree?.branch}`));
  await expect(app.dialog).toContainText("Files that git ignores: .env");
  await page.getByLabel("Discard the work").check();
  await app.button("Delete", app.dialog).click();
  await expect(app.dialog).toBeHidden();
  expect(existsSync(scrap)).toBe(false);
});

test("the keyboard alone creates, approves, moves about and deletes", async ({ belay, app, page }) => {
  const { keyboard } = page;
  const waiting = await belay.newBlock("Waiting");
  await belay.ask(waiting, "run echo approved");
  await app.open();
  await expect(page).toHaveTitle("(1) Belay");

  async function tabTo(name: string) {
    for (let presses = 0; presses < 30; presses++) {
      await keyboard.press("Tab");
      if ((await page.locator(":focus").evaluate((focused) => focused.ariaLabel ?? focused.textContent)) === name)
        return;
    }
    throw new Error(`Tab does not reach ${name}`);
  }

  await keyboard.press("n");
  await keyboard.type("say typed");
  await keyboard.press("Control+Enter");
  await expect(app.composer).toBeFocused();
  await keyboard.type("say by keys\n");
  await expect(app.answers).toHaveText(["typed", "by keys"]);

  await keyboard.press("Escape");
  await keyboard.press("a");
  await expect(page.locator(":focus")).toContainText("Always allow");
  await keyboard.press("Tab");
  await expect(app.button("Allow")).toBeFocused();
  await keyboard.press("Enter");
  await expect(app.transcript).toContainText("Allowed");

  await keyboard.press("Control+k");
  await keyboard.type("plan only\n");
  await expect(app.button("Permissions: Plan only")).toBeVisible();

  await keyboard.press("s");
  await keyboard.type("typed\n");
  await expect(app.pane("say typed").getByRole("textbox")).toBeFocused();
  await keyboard.press("Escape");
  await keyboard.press("1");
  await tabTo("Actions");
  await keyboard.press("Enter");
  await expect(page.getByRole("menuitem").first()).toBeFocused();
  await keyboard.press("ArrowUp");
  await keyboard.press("Enter");
  await expect(app.dialog).toContainText("Delete Waiting?");
  await expect(app.dialog.getByRole("button", { name: "Delete" })).toBeEnabled(); // once it knows what would go
  await tabTo("Delete");
  await keyboard.press("Enter");
  await expect(app.sidebar).not.toContainText("Waiting");

  await keyboard.press("Control+k");
  await keyboard.type("dark\n");
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  await keyboard.type("gb");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Batches");
  await keyboard.press("?");
  await expect(app.dialog).toContainText("Command palette");
});
