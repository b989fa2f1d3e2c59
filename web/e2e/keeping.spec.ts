import { existsSync } from "node:fs";
import type { Route } from "@playwright/test";
import { App } from "./support/app";
import { expect, test } from "./support/fixtures";
import { PIXEL, text, tool } from "./support/frames";
import { TOKEN } from "./support/server";

test("what is typed in a card or a form survives Esc, another view and a reload", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const id = await belay.newBlock("Lead", { subagents: true });
  await belay.api("POST", `/blocks/${id}/subagents`, { tasks: [{ name: "helper", prompt: "hang" }] });
  await belay.ask(id, "run true");
  await app.open(`/b/${id}`);
  const places = {
    "Reason, if you deny": "",
    "Message to subagents": "subagents",
    Name: "new block",
    Prompt: "new batch",
    Directory: "settings",
  };
  async function fieldAt(label: string, command: string) {
    await page.goto(`${belay.url}#/b/${id}`);
    await expect(app.composer).toBeVisible();
    if (command) {
      await page.keyboard.press("Control+k");
      await page.keyboard.type(`${command}\n`);
    }
    return page.getByLabel(label, { exact: true });
  }

  for (const [label, command] of Object.entries(places)) {
    await (await fieldAt(label, command)).fill(`typed in ${label}`);
    if (label === "Prompt")
      await app.dialog.getByLabel("File").setInputFiles(sandbox.write(`${sandbox.work}/rows.csv`, "a\n1"));
    await page.keyboard.press("Escape");
  }
  await page.reload();
  for (const [label, command] of Object.entries(places)) {
    await expect(await fieldAt(label, command)).toHaveValue(`typed in ${label}`);
    if (label === "Prompt") await expect(app.dialog).toContainText("could not keep rows.csv");
    await page.keyboard.press("Escape");
  }

  await fieldAt("Name", "new block");
  await app.button("Cancel", app.dialog).click();
  await expect(await fieldAt("Name", "new block")).toHaveValue("");
});

test("each tab keeps its own draft, Sign out clears them all, and one sign-in serves all", async ({
  belay,
  app,
  page,
  context,
}) => {
  const id = await belay.newBlock("Shared");
  await page.goto(`${belay.url}#token=${TOKEN}`);
  await app.sidebar.getByRole("link", { name: "Shared" }).click();
  async function newTab() {
    const tab = new App(await context.newPage(), belay);
    await tab.page.goto(`${belay.url}#/b/${id}`);
    await tab.composer.waitFor();
    return tab;
  }
  const second = await newTab();
  await app.composer.fill("a long thought");
  await second.send("say quick");
  await second.composer.fill("another thought");
  await page.reload();
  await expect(app.composer).toHaveValue("a long thought");

  await second.page.close();
  const third = await newTab();
  await expect(third.composer).toHaveValue("another thought");

  await app.choose("Preferences", "Sign out", app.sidebar);
  await expect(app.dialog).toContainText("not sent");
  await app.button("Sign out", app.dialog).click();
  for (const tab of [app, third]) {
    await expect(tab.page.getByLabel("Token")).toBeVisible();
    expect(await tab.page.evaluate(() => localStorage.length + sessionStorage.length)).toBe(0);
  }

  await page.getByLabel("Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await expect(third.composer).toHaveValue("");
});

test("an image that could not be kept or taken is named", async ({ sandbox, belay, app, page }) => {
  await app.open(`/b/${await belay.newBlock("Pictures")}`);
  const image = (name: string, padding = 0) => ({
    name,
    mimeType: "image/png",
    buffer: Buffer.concat([Buffer.from(PIXEL, "base64"), Buffer.alloc(padding)]),
  });
  const small = Array.from({ length: 20 }, (_, index) => image(`${index}.png`));
  await expect(app.button("Attach files")).toBeVisible();
  await page.locator("[type=file]").setInputFiles([image("huge.png", 6_000_000), ...small]);
  await expect(app.toasts).toContainText("A message takes 20 files, which leaves out 19.png.");
  await app.button("Remove 0.png").click();
  await page.locator("[type=file]").setInputFiles(sandbox.write(`${sandbox.home}/app.log`, "a".repeat(20_000_000)));
  await expect(app.toasts).toContainText(/app\.log has .* in all/);
  await page.reload();
  await expect(app.main).toContainText("The browser could not keep huge.png.");
  await expect(app.button(/Remove/)).toHaveCount(18);
});

test("a message follows a slow send, a slow change of mode and a file that is being read", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const id = await belay.newBlock("Slow", { permission_mode: "bypass" });
  await app.open(`/b/${id}`);
  const held = new Promise<Route>((resolve) => void page.route("**/messages", resolve, { times: 1 }));
  await app.composer.pressSequentially("say one\n\nsay two\nsay three\nsay fo");
  await (await held).continue();
  await expect(app.answers).toHaveText(["one", "two", "three"]);
  await expect(app.composer).toHaveValue("say fo");

  await app.composer.fill("write early.txt hi");
  const change = new Promise<Route>((resolve) => void page.route(`**/blocks/${id}`, resolve, { times: 1 }));
  await app.choose(/^Permissions/, "Ask first");
  await page.keyboard.type("\nsay next");
  await (await change).continue();
  await app.button("Deny").click();
  expect(existsSync(`${sandbox.work}/early.txt`)).toBe(false);
  await expect(app.composer).toHaveValue("say next");

  await app.composer.evaluate((area) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File(["a line"], "pasted.log"));
    area.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    area.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
  });
  await expect(app.transcript.locator(".message").last()).toContainText("say nextpasted.log");
});

test("Copy takes all of an output and of a code block that are shown in part", async ({
  belay,
  app,
  page,
  context,
}) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const lines = (count: number) => Array.from({ length: count }, (_, index) => `line ${index}`).join("\n");
  const id = await belay.newBlock("Long", { agent: "claude" });
  await belay.ask(id, tool("Read", {}, lines(20_000)), text(`Here:\n\n\`\`\`\n${lines(900)}\n\`\`\`\n\nThat is all.`));
  await app.open(`/b/${id}`);
  const copied = () => page.evaluate(() => navigator.clipboard.readText());

  await app.button("Copy code", app.answers).press("Enter");
  await expect.poll(copied).toBe(lines(900));
  await app.transcript.press("Home");
  await app.button(/^Read/).click();
  await app.button("Copy code", app.transcript.locator(".tool-output")).press("Enter");
  await expect.poll(async () => (await copied()) === lines(20_000)).toBe(true);
});

test("Stop names the subagents that it ends, and Fork says that the files are shared", async ({ belay, app }) => {
  const lead = await belay.newBlock("Lead", { subagents: true });
  const tasks = ["ada", "bo"].map((name) => ({ name, prompt: "hang" }));
  await belay.api("POST", `/blocks/${lead}/subagents`, { tasks });
  await app.open(`/b/${lead}`);
  await app.button("Stop the agent").click();
  await expect(app.dialog).toContainText("2 subagents: ada, bo");
  expect((await belay.block(lead)).state).toBe("waiting");
  await app.button("Stop", app.dialog).click();
  await belay.waitFor(lead, "idle");

  await app.choose("Actions", "Fork");
  await expect(app.dialog).toContainText("both work on the same files in ~/project");
});
