import { expect, test } from "./support/fixtures";
import { PIXEL, usageLimit } from "./support/frames";

test("messages that Stop cancelled can be had back whole", async ({ belay, app, page, context }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const id = await belay.newBlock("Stopped");
  const long = `A long thought.\n${"And more. ".repeat(500)}The end.`;
  await belay.begin(id);
  const attachments = [{ name: "shot.png", media_type: "image/png", data: PIXEL }];
  await belay.api("POST", `/blocks/${id}/messages`, { text: long, attachments });
  await belay.send(id, "A short one.");
  await app.open(`/b/${id}`);
  await app.composer.fill("Typed.");
  await app.choose("Actions", "Stop the agent");

  const unsent = page.getByRole("list", { name: "Not sent" }).getByRole("listitem");
  await expect(unsent).toHaveText([/A long thought/, /A short one/]);
  await app.button("Copy the message", unsent.last()).click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe("A short one.");
  await app.button("Put in the composer", unsent.first()).click();
  await expect(app.composer).toHaveValue(`Typed.\n\n${long}`);
  await expect(app.button("Remove shot.png")).toBeVisible();
});

test("a steer that the model never got is marked, and shown again when it is sent", async ({
  sandbox,
  server,
  app,
}) => {
  await sandbox.installClaude();
  await server.start();
  await app.open(`/b/${await server.newBlock("Steered", { agent: "claude" })}`);
  await app.send("[[say Begun. ;; gate never ;; say Finished.]]");
  await expect(app.answers).toHaveText("Begun.");
  await app.send("Go left. [[say Left.]]", "Control+Enter");
  const rows = app.transcript.locator(".message").filter({ hasText: "Go left." });
  await expect(rows).toHaveCount(1);
  await app.button("Cancel the turn").click();
  await expect(rows).toHaveText([/The model did not get this/, /Left\.]]$/]);
  await expect(app.answers.last()).toHaveText("Left.");
});

test.describe("in Tokyo", () => {
  test.use({ timezoneId: "Asia/Tokyo", locale: "en-GB" });
  const time = new Date(Date.now() + 2 * 86_400_000);
  time.setUTCHours(3, 15);

  test("a usage limit shows in local time, is waited out on request, and can be left for another profile", async ({
    sandbox,
    belay,
    app,
    page,
  }) => {
    const id = await belay.newBlock("Limited", { agent: "claude" });
    await belay.send(id, "say begun", `await ${sandbox.work}/gate`, usageLimit(time));
    await belay.waitFor(id, "running");
    await belay.send(id, "say held");
    await app.open(`/b/${id}`);
    sandbox.write(`${sandbox.work}/gate`, "");
    await expect(app.main).toContainText(/Stopped by a usage limit until .*12:15/);
    await expect(app.main).toContainText(/limit has been reached\. It resets at .*12:15/);
    await expect(app.main).not.toContainText(/interrupted|on hold/i);
    await app.button("Continue at the reset").click();
    await expect(app.main).toContainText(/Goes on by itself at .*12:15/);

    await app.button("Move…").click();
    await app.dialog.getByLabel("Agent").selectOption("demo");
    await app.button("Move and continue", app.dialog).click();
    await expect(app.answers.last()).toHaveText("held");
    await app.sidebar.getByRole("link", { name: "Usage" }).click();
    await expect(page.getByRole("region", { name: "Limits" })).toContainText(/5-hour100%Resets .*12:15/);
  });

  test("a scheduled message says when it goes, and its block is not busy", async ({ belay, app, page }) => {
    const id = await belay.newBlock("Later");
    await app.open(`/b/${id}`);
    await app.composer.fill("say later");
    await app.button("Schedule for later").click();
    await expect(page.getByLabel("Time")).toBeFocused();
    await page.getByLabel("Time").fill(`${time.toISOString().slice(0, 10)}T12:15`);
    await page.keyboard.press("Enter");
    await expect(app.composer).toHaveValue("");
    await page.goto(belay.url);
    await expect(app.main).toContainText("0 of 1 block busy");
    await expect(app.main).toContainText(/Until .*12:15/);
    await app.main.getByRole("link", { name: "Scheduled" }).click();
    await expect(page.getByRole("list", { name: "Queued messages" })).toContainText(/Goes at .*12:15/);
    await expect(app.button("Stop the agent")).toBeHidden();
    await app.button("Withdraw").click();
    await belay.waitFor(id, "idle");
  });
});
