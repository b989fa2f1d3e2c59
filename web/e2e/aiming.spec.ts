import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "./support/fixtures";

test("a double click in the inbox acts once, whatever slides under the pointer", async ({ belay, app, page }) => {
  for (const name of ["Cut", "Cut too"]) await belay.begin(await belay.newBlock(name));
  await belay.kill9();
  await belay.start();
  await app.open();
  await expect(app.button("Resume all (2)")).toBeVisible();
  await app.clickTwice(app.button("Resume").first());
  await expect(app.button("Resume all (1)")).toBeVisible();

  for (const name of ["One", "Two, whose name is long enough to take a second line", "Three", "Four"]) {
    await belay.ask(await belay.newBlock(name), "fail");
  }
  await expect(page).toHaveTitle("(5) Belay");
  await app.clickTwice(app.button("Dismiss").nth(1));
  await app.clickTwice(app.button("Continue").first());
  await expect(page).toHaveTitle("(3) Belay");
  expect(page.url()).toBe(`${belay.url}#/`);
});

test("a double click on Queue, Withdraw, Cancel or Close acts once", async ({ belay, app, page }) => {
  const ids = [await belay.newBlock("Busy"), await belay.newBlock("Second"), await belay.newBlock("Third")];
  const [busy = ""] = ids;
  await belay.send(busy, "hang");
  await app.open(`/b/${busy}`);
  const queued = page.getByRole("list", { name: "Queued messages" }).getByRole("listitem");

  await app.composer.fill("hang");
  await app.clickTwice(app.button("Queue"));
  await page.keyboard.type("hang\n");
  await expect(queued).toHaveCount(2);
  await belay.send(busy, "hang");
  await expect(queued).toHaveCount(3);
  expect(await belay.events(busy, "result")).toEqual([]);

  await app.clickTwice(app.button("Withdraw").last());
  await expect(queued).toHaveCount(2);
  await app.clickTwice(app.button("Cancel the turn"));
  await expect(queued).toHaveCount(1);
  expect(await belay.events(busy, "result")).toHaveLength(1);

  await page.goto(`${belay.url}#/b/${ids.join()}`);
  await app.clickTwice(app.button("Close the pane", app.pane("Third")));
  await expect(page).toHaveURL(`${belay.url}#/b/${ids[0]},${ids[1]}`);
});

test("the second of two requests waits to be seen", async ({ sandbox, belay, app, page }) => {
  const id = await belay.newBlock("Hasty");
  await belay.ask(id, "run touch a", "run touch b");
  await app.open(`/b/${id}`);
  await app.clickTwice(app.button("Allow"), 550);
  await expect(page.getByRole("form", { name: /Allow/ })).toContainText("touch b");
  await app.button("Deny").click();
  await belay.waitFor(id, "idle");
  expect(["a", "b"].map((name) => existsSync(join(sandbox.work, name)))).toEqual([true, false]);
});

test("Esc, a, Tab, Enter allows the request in view, and a second a passes it by", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const names = ["first", "second", "third"];
  const ids: string[] = [];
  for (const name of names) ids.push(await belay.newBlock(name));
  for (const [index, id] of ids.entries()) await belay.ask(id, `run touch ${names[index]}`);
  await app.open(`/b/${ids[1]}`);
  await expect(app.composer).toBeFocused();
  for (const key of ["Escape", "a", "Tab", "Enter"]) await page.keyboard.press(key);
  await expect(app.transcript).toContainText("Done");
  expect(names.filter((name) => existsSync(join(sandbox.work, name)))).toEqual(["second"]);

  for (const name of ["first", "third"]) {
    await page.keyboard.press("a");
    await expect(app.pane(name).locator(".request-actions")).toBeFocused();
  }
});

test("a fork is the active pane, and can be told from its original on a phone", async ({ belay, app, page }) => {
  const name = "Work out why the payment webhooks are retried twice";
  const id = await belay.newBlock(name);
  await belay.ask(id, "say The past.");
  await app.open(`/b/${id}`);
  await app.choose("Actions", "Fork");
  await app.button("Fork", app.dialog).click();
  const fork = app.pane(`${name} (fork)`);
  await expect(fork).toBeVisible();
  await page.keyboard.type("for the fork");
  await expect(fork.getByRole("textbox")).toHaveValue("for the fork");

  await page.setViewportSize({ width: 390, height: 844 });
  await app.choose("Actions", "Fork");
  await app.button("Fork", app.dialog).click();
  await expect(app.pane(`${name} (fork 2)`)).toBeVisible();
  const cutOff = (element: Element) => element.scrollWidth > element.clientWidth;
  await expect(app.main.locator(".pane-header .name")).toContainText("(fork 2)");
  expect(await app.main.locator(".pane-header .name").evaluate(cutOff)).toBe(false);
  for (const key of ["Escape", "r"]) await page.keyboard.press(key);
  await expect(app.dialog.getByLabel("Name")).toHaveValue(`${name} (fork 2)`);
});

test("completion takes what was typed, and keys arrive after a dialog or a menu", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  sandbox.repository(sandbox.work, { "README.md": "", "src/cart.js": "", "src/app.js": "" });
  const id = await belay.newBlock("Quick", { agent: "claude" });
  await page.route("**/menu", (route) => route.fulfill({ json: { commands: [{ name: "memory show" }], models: [] } }));
  await app.open(`/b/${id}`);
  await app.composer.press("@");
  await expect(page.getByRole("option")).toHaveCount(3);
  await page.keyboard.type("cart\nis");
  await expect(app.composer).toHaveValue("@src/cart.js is");

  await page.keyboard.press("Control+k");
  await expect(page.getByRole("combobox")).toBeFocused();
  await page.keyboard.press("Escape");
  await page.keyboard.type(" slow");
  await expect(app.composer).toHaveValue("@src/cart.js is slow");

  await app.choose(/^Permissions/, "Accept edits");
  await page.keyboard.type(", fix");
  await expect(app.composer).toHaveValue("@src/cart.js is slow, fix");

  await app.composer.fill("/mem");
  await expect(page.getByRole("option")).toHaveCount(1);
  await page.keyboard.type("\n\n");
  await expect.poll(async () => (await belay.events(id, "user"))[0]?.text?.trim()).toBe("/memory show");
});
