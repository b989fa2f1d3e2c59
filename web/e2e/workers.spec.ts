import { expect, test } from "./support/fixtures";
import { programs } from "./support/programs";
import { TOKEN } from "./support/server";

test("a worker is added, chosen for a block, shown with its load, drained and removed", async ({
  sandbox,
  server,
  app,
  page,
}) => {
  await server.start("--cluster-listen", "127.0.0.1:0");
  await app.open("/workers");
  await app.button("Add a worker").click();
  await page.getByLabel("Name").fill("build-1 ");
  await page.keyboard.press("Enter");
  await expect(app.dialog).toContainText("Start build-1");
  await page.keyboard.press("Enter");
  const command = async () =>
    (await app.dialog.locator("code").innerText()).replace("~", sandbox.home).split(" ").slice(1);
  const lost = await command();
  await page.mouse.click(5, 5);
  await app.button("Close", app.dialog).click();
  await app.choose("Actions for build-1", "New join command");
  await app.button("Issue", app.dialog).click();
  const args = await command();
  await app.button("Close", app.dialog).click();
  await expect(sandbox.start(programs.belay, lost, /never printed/)).rejects.toThrow(/ended/);
  await sandbox.start(programs.belay, args, /./);
  const row = app.main.getByRole("listitem");
  await expect(row).toContainText(/build-1.*Online.*demo.*0 of \d+ slots/);

  const headers = { Authorization: `Bearer ${TOKEN}` };
  expect((await fetch(`${server.url}api/v1/workers/build-1/join`, { method: "POST", headers })).status).toBe(409);

  await app.button("New block", app.sidebar).click();
  await app.dialog.getByLabel("Worker").selectOption("build-1");
  await app.dialog.getByLabel("Directory").fill(sandbox.work);
  await app.button("Create", app.dialog).click();
  await app.send("say from afar\nhang");
  await expect(app.answers).toHaveText(["from afar"]);
  await expect(app.main.locator(".pane-header")).toContainText("build-1");

  await app.sidebar.getByRole("link", { name: "Workers" }).click();
  await expect(row).toContainText(/1 of \d+ slots/);
  const defaults = { agent: "demo", cwd: sandbox.work, worker: "build-1" };
  await server.api("POST", "/batches", { defaults, items: [{ prompt: "hang" }] });
  await expect.poll(() => server.api("GET", "/batches")).toMatchObject({ batches: [{ counts: { running: 1 } }] });
  await server.ask(await server.newBlock("Sleeper", { worker: "build-1" }), "timer 1h");
  await app.choose("Actions for build-1", "Drain");
  await expect(row).toContainText("Draining");
  await app.choose("Actions for build-1", "Remove");
  await expect(app.dialog).toContainText(/ends 1 turn: say from afar.*ends 1 batch item.*ends 1 timer/);
  await app.button("Remove", app.dialog).click();
  await expect(page.getByText("Every agent runs on this machine")).toBeVisible();

  await app.sidebar.getByRole("link", { name: "Sleeper" }).click();
  await expect(app.main).toContainText("Its worker, build-1, was removed.It lost 1 timer");
  await app.sidebar.getByRole("link", { name: "say from afar" }).click();
  await expect(app.main.getByRole("status").filter({ hasText: "interrupted" })).toContainText('"build-1" was removed');
  await expect(app.transcript.locator(".divider")).toContainText("was removed");
  await app.button("Add build-1 again").click();
  await app.button("Add", app.dialog).click();
  await sandbox.start(
    programs.belay,
    (await command()).map((word) => word.replace("belay-worker", "second")),
    /./,
  );
  await app.button("Close", app.dialog).click();
  await app.button("Resume").click();
  await expect(app.transcript.locator(".turn-end").last()).toContainText("Done");
});
