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
  await expect(app.pane("By day").getByRole("img", { name: "$3.50" })).toBeVisible();
  await expect(app.pane("By model")).toContainText("large-model$3.00small-model$0.50");
  await expect(app.pane("By agent").getByRole("listitem")).toHaveText(["claude$3.50", "demoUnknown"]);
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
