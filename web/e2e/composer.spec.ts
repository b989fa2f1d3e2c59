import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "./support/fixtures";
import { PIXEL, result, text } from "./support/frames";

test("messages are queued, withdrawn, steered, and sent in place of a turn", async ({ belay, app, page }) => {
  const id = await belay.newBlock("Busy");
  await app.open(`/b/${id}`);
  await app.send("say begun\nhang");
  await expect(app.answers).toHaveText(["begun"]);

  await app.send("say withdrawn");
  const queue = page.getByRole("list", { name: "Queued messages" });
  await expect(queue).toContainText("say withdrawn");
  await app.button("Withdraw").click();
  await expect(queue).toBeHidden();
  await app.button("Edit", app.toasts).click();
  await expect(app.composer).toHaveValue("say withdrawn");

  await app.composer.fill("say instead\nhang");
  await app.choose("Other ways to send", "Cancel and send");
  await expect(app.answers).toHaveText(["begun", "instead"]);
  await expect(app.transcript).toContainText("Cancelled");

  await app.send("say steered", "Control+Enter");
  await app.send("say queued");
  await app.button("Cancel the turn").click();
  await expect(app.answers.last()).toHaveText("queued");
  const { messages } = await belay.api<{ messages: { text: string; mode: string }[] }>("GET", `/blocks/${id}/messages`);
  expect(messages.filter((message) => message.text !== "say withdrawn").map(({ mode }) => mode)).toEqual([
    "queue",
    "now",
    "steer",
    "queue",
  ]);
});

test("Enter that confirms an input method's candidate sends nothing", async ({ belay, app }) => {
  const id = await belay.newBlock("Typing");
  await app.open(`/b/${id}`);
  await app.composer.fill("say にほん");
  await app.composer.dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await app.composer.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  await app.send("say 日本");
  await expect(app.answers).toHaveText(["日本"]);
  expect((await belay.events(id, "user")).map((event) => event.text)).toEqual(["say 日本"]);
});

test("a draft, with pasted and dropped files, survives a reload and is sent", async ({ belay, app, page }) => {
  await app.open(`/b/${await belay.newBlock("Pictures")}`);
  await expect(app.button("Attach files")).toBeVisible();
  const give = (how: "paste" | "drop", name: string, type = "image/png") =>
    app.composer.evaluate(
      (area, file) => {
        const data = new DataTransfer();
        data.items.add(
          new File([Uint8Array.from(atob(file.content), (byte) => byte.charCodeAt(0))], file.name, { type: file.type }),
        );
        const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
        area.dispatchEvent(
          file.how === "paste" ? new ClipboardEvent("paste", options) : new DragEvent("drop", options),
        );
      },
      { how, name, type, content: type === "image/png" ? PIXEL : btoa("%PDF-1.4") },
    );

  await give("paste", "pasted.png");
  await give("drop", "dropped.png");
  await give("drop", "report.pdf", "application/pdf");
  await expect(app.button(/Remove/)).toHaveCount(3);
  await app.composer.fill("What are these?");

  await page.reload();
  await expect(app.composer).toHaveValue("What are these?");
  await app.button("Send").click();
  await expect(app.answers).toContainText("2 image(s)");
  await expect(app.transcript.getByAltText("pasted.png")).toHaveJSProperty("naturalWidth", 1);
  await page.reload();
  await expect(app.composer).toHaveValue("");
  await expect(app.button(/Remove/)).toHaveCount(0);
});

test("slash commands and files are completed; model and mode change; context and cost show", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  sandbox.repository(sandbox.work, { "src/retry.go": "", "src/other.go": "" });
  const id = await belay.newBlock("Tools", { agent: "claude" });
  const menu = { commands: [{ name: "compact", description: "Free some context" }], models: [{ name: "opus" }] };
  await page.route("**/menu", (route) => route.fulfill({ json: menu }));
  await belay.ask(id, text("Hello.", 50_000), result("Hello.", 0.42), "no-result");
  await app.open(`/b/${id}`);

  await app.composer.pressSequentially("/comp");
  await expect(page.getByRole("option")).toHaveText("/compactFree some context");
  await app.composer.press("Enter");
  await app.composer.pressSequentially("keep @retr");
  await expect(page.getByRole("option")).toHaveText(["@src/retry.go"]);
  await app.composer.press("Tab");
  await expect(app.composer).toHaveValue("/compact keep @src/retry.go ");

  await app.choose(/Model:/, "opus");
  await app.choose(/Permissions:/, "Plan only");
  await expect.poll(() => belay.block(id)).toMatchObject({ model: "opus", permission_mode: "plan" });
  await expect(page.getByRole("group", { name: "Composer" })).toContainText(/25%\s*\$0\.42/);

  const header = app.main.locator(".pane-header");
  await expect(header).toContainText("last answered by claude-sonnet-4-5");
  await app.choose(/Model:/, "Another model");
  await page.keyboard.type("sonnet");
  await page.getByLabel("Effort", { exact: true }).fill("low");
  await app.dialog.getByText("Tools", { exact: true }).click();
  await page.getByLabel("Allowed tools").fill("Edit\nBash(make test)");
  await app.button("Save", app.dialog).click();
  await expect(app.button("Effort: low")).toBeVisible();
  await expect(app.composer).toBeFocused();
  expect(await belay.block(id)).toMatchObject({ model: "sonnet", allowed_tools: ["Edit", "Bash(make test)"] });
  await expect(header).not.toContainText("answered by");
});

test("only what the agent can do is offered", async ({ belay, app, page }) => {
  await page.route("**/agents", async (route) => {
    const json = await (await route.fetch()).json();
    for (const agent of json.agents)
      Object.assign(agent.capabilities, {
        steer: false,
        images: false,
        model: false,
        permission_modes: ["default", "plan"],
      });
    await route.fulfill({ json });
  });
  const id = await belay.newBlock("Plain");
  await belay.send(id, "hang");
  await app.open(`/b/${id}`);

  await app.button(/Permissions:/).click();
  await expect(page.getByRole("menuitemcheckbox")).toHaveText([/Ask first/, /Plan only/]);
  await page.keyboard.press("Escape");
  await app.composer.fill("more");
  await app.button("Other ways to send").click();
  await expect(page.getByRole("menuitem")).toHaveText([/Queue/, /Cancel and send/, /Send later/]);
  await expect(app.button(/Model:/)).toHaveCount(0);
  await page
    .locator("[type=file]")
    .setInputFiles({ name: "a.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") });
  await expect(app.toasts).toContainText("demo does not take images");
});

test("a directory that has gone is reported, and corrected in the settings", async ({ sandbox, belay, app, page }) => {
  const id = await belay.newBlock("Moved", { cwd: sandbox.mkdir("home/old") });
  renameSync(join(sandbox.home, "old"), join(sandbox.home, "new"));
  await app.open(`/b/${id}`);
  await app.send("say lost");
  await expect(app.transcript).toContainText("The turn failed");
  await app.button("Settings").click();
  await page.getByLabel("Directory").fill("~/new");
  await app.button("Save", app.dialog).click();
  await expect(app.dialog).toBeHidden();
  await app.send("say found");
  await expect(app.answers).toHaveText(["found"]);
});
