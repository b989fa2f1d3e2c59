import { expect, test } from "./support/fixtures";
import { inspect, SCREENS } from "./support/inspect";
import { showcase } from "./support/showcase";

for (const [screen, viewport] of Object.entries(SCREENS)) {
  test.describe(screen, () => {
    test.use({ viewport, hasTouch: screen === "phone", isMobile: screen === "phone" });

    test("every page is accessible when empty", async ({ server, app, page }) => {
      await server.start();
      await page.goto(server.url);
      await expect(page.getByLabel("Token")).toBeVisible();
      await inspect(page, "empty-login");

      await page.goto("about:blank");
      await app.open();
      await expect(page.getByText("No agent CLI was found")).toBeVisible();
      await inspect(page, "empty-overview");
      for (const name of ["Search", "Batches", "Usage", "Workers", "Import", "Archive"]) {
        await page.goto(`${server.url}#/${name.toLowerCase()}`);
        await expect(page.getByRole("heading", { name, level: 1 })).toBeVisible();
        await inspect(page, `empty-${name.toLowerCase()}`);
      }
      await page.goto(`${server.url}#/b/${await server.newBlock("")}`);
      await expect(page.getByText("Ready when you are")).toBeVisible();
      await inspect(page, "empty-block");
    });

    test("every page is accessible when busy", async ({ sandbox, server, app, page }) => {
      const ids = await showcase(sandbox, server);
      await app.open();

      async function visit(name: string, route: string, expected: string) {
        await page.goto(`${server.url}#${route}`);
        await expect(app.main.getByText(expected).filter({ visible: true }).first()).toBeVisible();
        await inspect(page, name);
      }
      await visit("overview", "/", "Allow this command?");
      await visit("panes", `/b/${ids.finished},${ids.approval}`, "200 senders");
      await visit(
        "four-panes",
        `/b/${ids.approval},${ids.finished},${ids.question},${ids.lead}`,
        "Allow this command?",
      );
      await visit("found", `/b/${ids.finished}@5`, "time.Sleep");
      await visit("changes", `/b/${ids.finished}:changes`, "3 files changed");
      await visit("lead", `/b/${ids.lead}`, "1 idle");
      await app.button(/^Subagents/).click();
      await app.button(/^licences/).click();
      await expect(app.answers).toBeVisible();
      await inspect(page, "subagents");
      await visit("search", "/search?q=webhook", "Tool call");
      await visit("batches", "/batches", "tickets.csv");
      await visit("batch", `/batches/${ids.batch}`, "Card declined");
      await visit("workers", "/workers", "Online");
      await visit("import", "/import", "refunds");
      await visit("archive", "/archive", "Spike");
      await visit("usage", "/usage", "By model");

      await page.keyboard.press("Control+k");
      await expect(page.getByRole("combobox")).toBeFocused();
      await inspect(page, "palette");
      for (const [command, title] of [
        ["new block", "New block"],
        ["new batch", "New batch"],
      ]) {
        await page.keyboard.type(`${command}\n`);
        await expect(app.dialog.getByRole("heading")).toHaveText(`${title}`);
        await inspect(page, `${command}`.replace(" ", "-"));
        await page.keyboard.press("Escape");
        await page.keyboard.press("Control+k");
      }
      await page.keyboard.press("Escape");
      if (screen === "phone") await app.button("Open the sidebar").click();
      await app.button("Preferences", app.sidebar).click();
      await expect(page.getByRole("menu")).toBeVisible();
      await inspect(page, "sidebar");
    });

    test("a conversation is accessible in trouble", async ({ sandbox, belay, app, page }) => {
      sandbox.repository(sandbox.work, { "src/retry.go": "", "src/retry_test.go": "" });
      const id = await belay.newBlock("In trouble");
      await belay.ask(id, "fail");
      await app.open(`/b/${id}`);
      await expect(app.transcript).toContainText("The turn failed");
      await inspect(page, "failed");

      await belay.ask(id, "plan");
      await belay.send(id, "say Then write the changelog.");
      await app.composer.fill("Look at @retry");
      await expect(page.getByRole("option")).toHaveCount(2);
      await inspect(page, "suggestions");
      await app.composer.press("Escape");
      await inspect(page, "plan");

      await belay.kill9();
      await belay.start();
      await expect(app.main.getByText("This session was interrupted")).toBeVisible();
      await inspect(page, "interrupted");
    });
  });
}

test("lists follow what happens elsewhere, and an outage leaves no other search's hits", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const id = await belay.newBlock("Orchard");
  await belay.ask(id, "say apples");
  await belay.ask(id, "say pears");
  await app.open("/archive");
  await expect(app.main).toContainText("Nothing is archived");
  await belay.api("PATCH", `/blocks/${id}`, { archived: true });
  await expect(app.main.getByRole("listitem")).toContainText("Orchard");

  const session_id = sandbox.conversation(sandbox.work, "Fix the refunds");
  await app.sidebar.getByRole("link", { name: "Import" }).click();
  await expect(app.button("Import")).toBeVisible();
  await belay.newBlock("Refunds", { agent: "claude", session_id });
  await expect(app.button("Open")).toBeVisible();

  await app.open("/search?q=apples");
  const hits = app.main.getByRole("listitem");
  await expect(hits.first()).toContainText("apples");
  await belay.kill9();
  await page.getByRole("searchbox").fill("pears");
  await expect(app.main).toContainText("cannot be reached");
  await expect(hits).toHaveCount(0);
  await belay.start();
  await expect(hits.first()).toContainText("pears");
});
