import { expect, test } from "./support/fixtures";
import { holdBack } from "./support/network";

test("New block, opened before the page has loaded, waits for its directory", async ({ belay, app, page }) => {
  const letLoad = await holdBack(page, "**/api/v1/server", "GET");
  await app.open();
  await page.keyboard.type("nsay early");
  await expect(app.dialog.getByLabel("Directory")).toHaveValue("");
  letLoad();
  await expect(app.dialog.getByLabel("Directory")).toHaveValue("~/project");
  await expect(app.dialog.getByLabel("Prompt")).toHaveValue("say early");
  expect(await belay.api("GET", "/blocks")).toMatchObject({ blocks: [] });
});

test("what is typed while a block is being made is kept", async ({ belay, app, page }) => {
  await app.open(`/b/${await belay.newBlock("Earlier")}`);
  await app.composer.press("Escape");
  async function create(prompt: string) {
    const letCreate = await holdBack(page, "**/api/v1/blocks", "POST");
    await page.keyboard.type(`n${prompt}`);
    await app.dialog.getByLabel("Agent", { exact: true }).selectOption("demo");
    await app.dialog.getByLabel("Prompt").press("Control+Enter");
    await expect(app.button("Cancel", app.dialog)).toBeDisabled();
    return letCreate;
  }

  let letCreate = await create("say one");
  await page.keyboard.type("and then");
  letCreate();
  await expect(app.answers).toHaveText(["one"]);
  await expect(app.composer).toHaveValue("and then");

  await page.keyboard.press("Escape");
  letCreate = await create("say two");
  for (const key of ["Escape", "n"]) await page.keyboard.press(key);
  await app.dialog.getByLabel("Prompt").fill("say three");
  letCreate();
  await expect(app.answers).toHaveText(["two"]);
  await expect(app.dialog.getByLabel("Prompt")).toHaveValue("say three");
});

test("words are not taken for shortcuts, and replace a name that is only offered", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  sandbox.repository(sandbox.work, { "README.md": "" });
  sandbox.write(`${sandbox.home}/.gitconfig`, "[user]\nname = Test\nemail = test@example.com\n");
  const id = await belay.newBlock("Old name", { worktree: true, permission_mode: "bypass" });
  await belay.ask(id, "write new.txt hello");
  await app.open(`/b/${id}`);

  await app.answers.first().click();
  await page.keyboard.type("fix it");
  await page.keyboard.press("Escape");
  await page.keyboard.type(", and fast");
  await expect(app.composer).toHaveValue("fix it, and fast");

  await expect(app.button("Changes")).toContainText("+1");
  await page.keyboard.press("Escape");
  await page.keyboard.type("dwhy six");
  await expect(page).toHaveURL(/:changes$/);
  await expect(app.dialog).toBeHidden();

  await page.keyboard.press("Escape");
  await page.keyboard.type("rNew name\n");
  await expect(page).toHaveTitle("New name · Belay");
  await app.button("Commit…").click();
  await page.keyboard.type("Add a greeting");
  await page.keyboard.press("Control+Enter");
  await expect(app.toasts).toContainText("Committed");
  expect(sandbox.git((await belay.block(id)).cwd, "log", "-1", "--format=%s")).toBe("Add a greeting\n");
});

test("a failure is told as what it is, and only while it is so", async ({ belay, app, page }) => {
  const id = await belay.newBlock("Unlucky");
  await app.open(`/b/${id}`);
  await page.route("**/messages", (route) => route.abort(), { times: 1 });
  await app.composer.fill("say \u001b[31mred\u001b[0m\ncrash");
  await app.composer.press("Enter");
  await expect(app.toasts).toContainText("Could not send");
  await app.composer.press("Enter");
  await expect(app.answers).toHaveText(["red"]);
  expect(await app.toasts.textContent()).toBe("");

  await app.button("Continue").click();
  await expect(app.transcript).toContainText("Continue.");
  await app.send("limit 1h");
  await expect(app.transcript).toContainText("The turn met a usage limit");
});

test("keys wait for a dialog or a page whose code is slow to come", async ({ belay, app, page }) => {
  const id = await belay.newBlock("Far away");
  await app.open(`/b/${id}`);
  await app.composer.fill("say not yet");
  const letLoad = await holdBack(page, "**/assets/*.js", "GET");
  await page.keyboard.press("Control+k");
  await page.keyboard.type("new batch\n\n");
  letLoad();
  await expect(page.getByRole("dialog", { name: "New batch" })).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(app.composer).toHaveValue("say not yet");

  await holdBack(page, "**/assets/*.js", "GET");
  await app.composer.press("Escape");
  await page.keyboard.type("/far away");
  await expect(page.getByRole("searchbox")).toHaveValue("far away");
});

test("rivals can be told apart, and a draft outlasts its block", async ({ belay, app }) => {
  const id = await belay.newBlock("Work out why the payment webhooks are retried twice on a Tuesday (codex)");
  await app.open(`/b/${id}`);
  const cutOff = (element: Element) => element.scrollWidth > element.clientWidth;
  await expect(app.sidebar.locator(".name .truncate")).toHaveText(/Tuesday$/);
  expect(await app.sidebar.locator(".name").evaluate(cutOff)).toBe(false);
  await app.choose("Actions", "Delete");
  expect(await app.dialog.getByRole("heading").evaluate(cutOff)).toBe(false);
  await app.button("Cancel", app.dialog).click();

  await app.composer.fill("A long thought");
  await belay.api("DELETE", `/blocks/${id}`);
  await expect(app.main).toContainText("You had not sent “A long thought”.");
  await expect(app.button("Copy your message")).toBeVisible();
});

test("after Esc the keys scroll the conversation", async ({ belay, app, page }) => {
  const id = await belay.newBlock("Long");
  await belay.ask(id, ...Array.from({ length: 50 }, (_, index) => `say ${index}`));
  await app.open(`/b/${id}`);
  await expect(app.answers.last()).toHaveText("49");
  for (const key of ["Escape", "PageUp"]) await page.keyboard.press(key);
  await expect(app.button("Jump to latest")).toBeVisible();
});

test("a block that is picked takes the keys, though it was open already", async ({ belay, app, page }) => {
  await app.open(`/b/${await belay.newBlock("Left")},${await belay.newBlock("Right")}`);
  await app.sidebar.getByRole("link", { name: "Right" }).click();
  await page.keyboard.type("fix it");
  await page.keyboard.press("Control+k");
  await page.keyboard.type("Left\nrun it");
  await expect(app.composer.first()).toHaveValue("run it");
  await expect(app.composer.last()).toHaveValue("fix it");
});

test("an import goes on when its page is left, and takes nobody back", async ({ sandbox, belay, app, page }) => {
  sandbox.conversation(sandbox.work, "Osprey");
  await app.open("/import");
  const letImport = await holdBack(page, "**/api/v1/blocks", "POST");
  await app.button("Import").click();
  await page.keyboard.type("go");
  await page.goBack();
  await expect(app.button("Importing…")).toBeDisabled();
  await page.goForward();
  letImport();
  await expect(app.main.getByRole("link", { name: "Osprey" })).toBeVisible();
  await expect(page).toHaveURL(`${belay.url}#/`);
});
