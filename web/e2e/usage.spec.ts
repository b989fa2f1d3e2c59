import { expect, test } from "./support/fixtures";
import { result } from "./support/frames";

test("usage is charted by day, model and agent", async ({ belay, app, page }) => {
  const spend = async (name: string, cost: number, model: string) =>
    belay.ask(await belay.newBlock(name, { agent: "claude" }), result("", cost, { model }), "no-result");
  await spend("Large", 3, "large-model");
  await spend("Small", 0.5, "small-model");
  await belay.ask(await belay.newBlock("Free"), "say hello");
  await app.open("/usage");

  await expect(page.getByRole("definition").first()).toHaveText("$3.50");
  await expect(app.pane("By day").getByRole("button", { name: "$3.50" })).toBeVisible();
  await expect(app.pane("By model")).toContainText("large-model$3.00small-model$0.50");
  await expect(app.pane("By agent").getByRole("listitem")).toHaveText(["claude$3.50", "demoUnknown"]);
  await expect(app.main).toContainText("The cost leaves out demo (120 tokens)");
  await app.button("Tokens").click();
  await expect(app.pane("By agent")).toContainText("demo120");
  await app.pane("By block").getByRole("link", { name: "Small" }).click();
  await expect(app.pane("Small")).toBeVisible();
});

test("a cost cap stops a block, and raising it in the settings lets it go on", async ({ belay, app, page }) => {
  const id = await belay.newBlock("Capped", { agent: "claude", max_cost_usd: 1 });
  await belay.ask(id, result("", 2), "no-result");
  await app.open(`/b/${id}`);
  await app.send("say over");
  await app.button("Settings").click();
  await page.getByLabel("Cost cap").fill("5");
  await app.button("Save", app.dialog).click();
  await expect(app.dialog).toBeHidden();
  await app.send("say within");
  await expect(app.answers.last()).toHaveText("within");
});

// In one of these two zones it is another day than in UTC.
const timezoneId = new Date().getUTCHours() < 11 ? "Pacific/Pago_Pago" : "Pacific/Kiritimati";

test.describe("far from UTC", () => {
  test.use({ timezoneId, locale: "en-US" });

  test("usage shows today and any bar's day, live, with every block and a batch as one", async ({
    sandbox,
    belay,
    app,
    page,
  }) => {
    const items = Array.from({ length: 3 }, () => ({ prompt: "say hello" }));
    await belay.api("POST", "/batches?wait=true", {
      name: "Trio",
      defaults: { agent: "claude", cwd: sandbox.work },
      items,
    });
    for (let index = 0; index < 11; index++) await belay.ask(await belay.newBlock(`Block ${index}`), "say hello");
    await app.open("/usage");
    const cost = page.getByRole("definition").first();
    const bars = app.pane("By day").locator(".day-bars button");

    const today = new Date().toLocaleDateString("en-US", { month: "short", day: "numeric", timeZone: timezoneId });
    await expect(bars.last()).toHaveAccessibleName(`${today}: $0.003`);
    await bars.first().click();
    await expect(app.main).toContainText("Nothing was spent on that day");
    await expect(cost).toHaveText("$0.00");
    await bars.last().click();
    await expect(cost).toHaveText("$0.003");

    await app.button("Today").click();
    await belay.ask(await belay.newBlock("Late", { agent: "claude" }), result("", 2), "no-result");
    await expect(cost).toHaveText("$2.00");
    await app.button("Show more (3)").click();
    await expect(app.pane("By block").getByRole("link")).toHaveCount(13);
    await app.main.getByRole("link", { name: "Trio" }).click();
    await expect(app.main).toContainText("3 of 3 finished");
    await page.goBack();
    await expect(app.button("Today")).toHaveAttribute("aria-pressed", "true");
  });
});
