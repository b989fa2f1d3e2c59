import { existsSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "./support/fixtures";

test("a batch is made from a file, watched, filtered, retried and downloaded", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const [gate, ran] = [join(sandbox.work, "gate"), join(sandbox.work, "ran")];
  const file = sandbox.write(
    join(sandbox.work, "fruit.csv"),
    `key,task\napple,say crisp\npear,await ${gate}\nplum,"touch ${ran}\nexit 1"\n`,
  );
  await app.open("/batches");
  await app.button("New batch").click();
  await page.getByLabel("File").setInputFiles(file);
  await page.getByLabel("Prompt").fill("{{colour}}");
  await expect(app.dialog.getByRole("alert")).toContainText("colour");
  await page.getByLabel("Prompt").fill("{{task}}");
  await expect(app.dialog).toContainText("3 items");
  utimesSync(file, new Date("2020-01-01"), new Date("2020-01-01"));
  await app.button("Start", app.dialog).click();
  await expect(app.dialog.getByRole("alert")).toContainText("fruit.csv has changed");
  await page.getByLabel("File").setInputFiles(file);
  await expect(app.dialog.getByRole("alert")).toBeHidden();
  await app.button("Start", app.dialog).click();

  await expect(app.main).toContainText("2 of 3 finished");
  await app.button("Pause").click();
  await app.button("Resume").click();
  sandbox.write(gate, "");
  await expect(app.main).toContainText("3 of 3 finished");

  const keys = app.main.locator("tbody td:first-child");
  await app.button("Failed 1").click();
  await expect(keys).toHaveText(["plum"]);
  await app.button("All 3").click();
  await page.getByRole("searchbox").fill("crisp");
  await expect(keys).toHaveText(["apple"]);

  rmSync(ran);
  await app.button("Retry 1").click();
  await expect.poll(() => existsSync(ran)).toBe(true);
  expect(await app.download("Download results", "CSV")).toMatch(/apple,.*crisp/);

  await app.main.getByRole("link", { name: "apple" }).click();
  await expect(app.answers).toHaveText(["crisp"]);
  await app.main.getByRole("link", { name: "Batch" }).click();
  await app.choose("Actions", "Delete");
  await app.button("Delete", app.dialog).click();
  await expect(page.getByText("No batches yet")).toBeVisible();
  expect(await belay.api("GET", "/batches")).toMatchObject({ batches: [] });
});

test("the filter reaches rows that are not shown yet, and a batch that is deleted elsewhere says so", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const items = Array.from({ length: 1100 }, (_, index) => ({ key: `row-${index}`, prompt: "hang" }));
  const batch = { defaults: { agent: "demo", cwd: sandbox.work }, items, concurrency: 1 };
  const { id } = await belay.api<{ id: string }>("POST", "/batches", batch);
  await app.open(`/batches/${id}`);
  const keys = app.main.locator("tbody td:first-child");
  await expect(keys).toHaveCount(100);
  await app.button("Show more").click();
  await expect(keys).toHaveCount(200);
  await page.getByRole("searchbox").fill("row-1099");
  await expect(keys).toHaveText(["row-1099"]);

  await belay.api("DELETE", `/batches/${id}`);
  await expect(app.main).toContainText("This batch does not exist");
});
