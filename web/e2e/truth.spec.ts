import { expect, test } from "./support/fixtures";
import { result } from "./support/frames";

test("after a crash, only the blocks whose work was cut are interrupted", async ({ belay, app, page }) => {
  const scripts = { Working: "hang", Asking: "run true", Finished: "say done", Broken: "fail" };
  const ids: Record<string, string> = {};
  for (const name of [
    "Working 1",
    "Working 2",
    "Working 3",
    "Asking",
    "Finished 1",
    "Finished 2",
    "Broken 1",
    "Broken 2",
  ]) {
    const id = await belay.newBlock(name);
    ids[name] = id;
    const script = scripts[name.split(" ")[0] as keyof typeof scripts];
    if (script === "hang") await belay.begin(id);
    else await belay.ask(id, script);
  }
  await belay.kill9();
  await belay.start();
  await app.open();

  const statuses = app.pane("project").locator(".status");
  await expect(statuses).toHaveText(["Failed", "Failed", "Done", "Done", ...Array(4).fill("Interrupted")]);
  await expect(page).toHaveTitle("(6) Belay");
  await expect(app.button("Resume all (4)")).toBeVisible();

  await app.inbox.getByRole("link", { name: "Broken 1" }).click();
  const banner = app.main.getByRole("status").filter({ hasText: "This session was interrupted" });
  await app.button("Dismiss", banner).click();
  await expect(banner).toBeHidden();
  await expect(app.main).toContainText("The last turn did not finish");
  expect((await belay.block(`${ids["Broken 1"]}`)).attention).toBe(true);

  const builder = await belay.newBlock("Builder", { permission_mode: "bypass" });
  await belay.ask(builder, "background sleep 600");
  await belay.kill9();
  await belay.start();
  await app.sidebar.getByRole("link", { name: "Interrupted Builder" }).click();
  await expect(banner).toContainText("It lost 1 background task: sleep 600.");
});

test("a lead whose subagents were cut says so, also once dismissed", async ({ belay, app, page }) => {
  const lead = await belay.newBlock("Lead", { subagents: true });
  const tasks = ["hang", "hang", "hang", "fail"].map((step) => ({ prompt: `say begun\n${step}` }));
  await belay.api("POST", `/blocks/${lead}/subagents`, { tasks });
  await app.open(`/b/${lead}`);
  const strip = app.button(/^Subagents/);
  await expect(strip).toContainText("1 failed");
  await expect(strip.getByTitle("Working")).toHaveCount(3);
  await expect(app.main.locator(".pane-header")).toContainText("Waiting");
  await belay.kill9();
  await belay.start();

  await expect(strip).toContainText("3 interrupted, 1 failed");
  await expect(page).toHaveTitle("(1) Lead · Belay");
  await app.button("Dismiss").click();
  await expect(page).toHaveTitle("Lead · Belay");
  await page.goto(`${belay.url}#/`);
  await page.reload();
  await app.main.getByRole("link", { name: "Interrupted Lead" }).click();
  await app.button("Resume").click();
  await expect(strip).not.toContainText("interrupted");
});

test("an archived block is counted while busy, and its failure reaches the inbox", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  await belay.ask(await belay.newBlock("Old news"), "fail");
  await belay.send(await belay.newBlock("Doomed"), `wait ${sandbox.work}/gate`, "fail");
  await belay.begin(await belay.newBlock("Cut"));
  await app.open();
  for (const name of ["Old news", "Doomed", "Cut"]) {
    await app.button(`Actions for ${name}`).press("Enter");
    await page.getByRole("menuitem", { name: "Archive" }).press("Enter");
    await expect(app.sidebar).not.toContainText(name);
  }
  await expect(page).toHaveTitle("Belay");
  await page.reload();
  await expect(app.main).toContainText("2 of 2 blocks busy, 2 archived");

  sandbox.write(`${sandbox.work}/gate`, "");
  await expect(app.inbox).toContainText("Doomed");
  await belay.kill9();
  await belay.start();
  await expect(app.inbox.getByRole("link")).toHaveText([/Doomed/, /Cut/]);
});

test("a batch says what it denied, and its filtered rows stay live", async ({ sandbox, belay, app, page }) => {
  await app.open("/batches");
  await app.button("New batch").click();
  await app.dialog.getByLabel("Agent").selectOption("demo");
  await expect(app.dialog).toContainText("A batch never asks.");
  const prompts = ["write note.txt hi\nsay Done it.", `wait ${sandbox.work}/gate\nsay late`, "hang"];
  const file = sandbox.write(`${sandbox.home}/jobs.json`, JSON.stringify(prompts.map((prompt) => ({ prompt }))));
  await page.getByLabel("File").setInputFiles(file);
  await app.button("Start", app.dialog).click();
  const rows = app.main.locator("tbody tr");
  await expect(rows.first()).toContainText(/1 denied.*Denied: \w+ .*note\.txt/s);

  await page.getByRole("searchbox").fill("late");
  await expect(rows).toHaveText([/Working/]);
  sandbox.write(`${sandbox.work}/gate`, "");
  await expect(rows).toHaveText([/Done/]);

  await app.choose("Actions", "Cancel the rest");
  await expect(app.dialog).toContainText("ends 1 running item");
  await app.button("Cancel the rest", app.dialog).click();
  await expect.poll(() => belay.api("GET", "/batches")).toMatchObject({ batches: [{ counts: { cancelled: 1 } }] });

  const batch = {
    defaults: { agent: "demo", cwd: sandbox.work },
    items: [{ prompt: prompts[0] }, { prompt: "say hi" }],
  };
  await belay.api("POST", "/batches", batch);
  await app.sidebar.getByRole("link", { name: "Batches" }).click();
  await expect(app.main.locator(".status").first()).toHaveText("1 with denials");
});

test("a paused batch says when it goes on, or offers what cures it", async ({ sandbox, belay, app, page }) => {
  async function start(agent: string, prompt: string, max_cost_usd?: number) {
    const batch = {
      defaults: { agent, cwd: sandbox.work },
      items: [{ prompt }, { prompt }],
      concurrency: 1,
      max_cost_usd,
    };
    return `/batches/${(await belay.api<{ id: string }>("POST", "/batches", batch)).id}`;
  }
  await app.open(await start("demo", "fail rate_limited"));
  await expect(app.main).toContainText(/Goes on by itself at .*\d:\d\d/);

  await page.goto(`${belay.url}#${await start("claude", `${result("", 2)}\nno-result`, 1)}`);
  await expect(app.main).toContainText("of its cost cap of $1");
  await expect(app.button("Resume")).toBeHidden();
  await app.button("Raise the cap").click();
  await page.getByLabel("Cost cap").fill("9");
  await page.keyboard.press("Enter");
  await expect(app.main).toContainText("2 of 2 finished");
});

test("neither an old import nor a wrong clock changes a duration", async ({ sandbox, belay, app, page }) => {
  const session_id = sandbox.conversation(sandbox.work, "Last week", new Date(Date.now() - 7 * 86_400_000));
  const id = await belay.newBlock("Old", { agent: "claude", session_id });
  await page.clock.install({ time: Date.now() + 3 * 3_600_000 });
  await app.open(`/b/${id}`);
  await app.send(`await ${sandbox.work}/gate`);
  await expect(app.main.locator(".pane-header .numeric")).toHaveText(/^([2-9]|\d\d)s$/);
  sandbox.write(`${sandbox.work}/gate`, "");
  await expect(app.transcript.locator(".turn-end")).toHaveText(/Done · [^·]+ · \d+s/);
});
