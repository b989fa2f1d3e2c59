import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "./support/fixtures";
import { lastModelRequest } from "./support/model";

test("a conversation from a terminal is imported, restored when its file is lost, and offered back", async ({
  sandbox,
  server,
  app,
}) => {
  const model = await sandbox.installClaude();
  await sandbox
    .start("claude", ["-p", "The code word is osprey. [[say Noted in a terminal.]]"], /Noted/)
    .then(async ({ child }) => {
      await expect.poll(() => child.exitCode).toBe(0);
    });
  await server.start();

  await app.open("/import");
  await app.button("Import", app.main.getByRole("listitem").filter({ hasText: "osprey" })).click();
  await expect(app.answers).toHaveText(["Noted in a terminal."]);

  await app.choose("Actions", "Continue in a terminal");
  await expect(app.dialog).toContainText(/claude.* --resume [\da-f-]{36}/);
  await app.button("Close", app.dialog).click();

  rmSync(join(sandbox.home, ".claude/projects"), { recursive: true });
  await app.send("And now? [[say Still here.]]");
  await expect(app.answers.last()).toHaveText("Still here.");
  expect(await lastModelRequest(model)).toContain("osprey");
  await expect(app.main.getByText("could not be resumed")).toBeHidden();

  await app.composer.fill("/compa");
  await expect(app.main.getByRole("option").first()).toContainText("/compact");
});

test("a block says that it is reconnecting while a rejected resume is repaired", async ({ sandbox, belay, app }) => {
  const id = await belay.newBlock("Repair", { agent: "claude" });
  await belay.ask(id, "say one");
  await belay.api("POST", `/blocks/${id}/stop`);
  const gate = join(sandbox.work, "gate");
  sandbox.write(join(sandbox.home, "scripted-resume"), "err No conversation found with session ID: {id}\nexit 1");
  sandbox.write(join(sandbox.home, "scripted-start"), `await ${gate}`);

  await app.open(`/b/${id}`);
  await app.send("say two");
  await expect(app.main.getByRole("status")).toContainText("Reconnecting");
  sandbox.write(gate, "");
  await expect(app.transcript).toContainText("Continued from a record of the conversation");
  await expect(app.main.getByText("Reconnecting")).toHaveCount(0);
});

test("after a crash, Resume all continues every interrupted block", async ({ belay, app, page }) => {
  const ids = [await belay.newBlock("One"), await belay.newBlock("Two")];
  for (const id of ids) await belay.send(id, "say begun", "hang");
  for (const id of ids) await expect.poll(() => belay.events(id, "text")).toHaveLength(1);
  await app.open();
  await belay.kill9();
  await belay.start();

  await expect(page).toHaveTitle("(2) Belay");
  await app.button("Resume all (2)").click();
  await expect(app.main.getByText("Nothing needs you.")).toBeVisible();
  for (const id of ids) await expect.poll(() => belay.events(id, "user")).toHaveLength(2);
});
