import { existsSync } from "node:fs";
import { join } from "node:path";
import { App } from "./support/app";
import { expect, test } from "./support/fixtures";
import { call, rateLimited, result } from "./support/frames";
import { programs } from "./support/programs";
import { TOKEN } from "./support/server";

test("first run: sign in, hear that no CLI was found, pick a directory and try the demo", async ({
  sandbox,
  server,
  app,
  page,
}) => {
  for (const name of ["shop", ".cache"]) sandbox.mkdir(`home/project/packages/${name}`);
  await server.start();
  await page.goto(server.url);
  await page.getByLabel("Token").fill("not-the-token");
  await app.button("Sign in").click();
  await expect(page.getByRole("alert")).toHaveText("That is not this server's token.");
  await page.getByLabel("Token").fill(TOKEN);
  await app.button("Sign in").click();

  await expect(page.getByText("No agent CLI was found")).toBeVisible();
  await expect(app.main.getByRole("listitem").filter({ hasText: "claude" })).toContainText("npm install");

  await app.button("Create a block").click();
  await page.getByLabel("Directory").fill("~/nowhere");
  await app.button("Create", app.dialog).click();
  await expect(app.dialog.getByRole("alert")).toContainText("nowhere does not exist");

  await page.getByLabel("Directory").fill("~/project/pack");
  for (const name of ["Browse", "packages"]) await app.button(name, app.dialog).click();
  await expect(app.dialog.locator(".directories button")).toHaveText(["Parent directory", "shop", ".cache"]);
  await app.button("shop", app.dialog).click();
  await expect(page.getByLabel("Directory")).toHaveValue("~/project/packages/shop");
  await app.button("Create", app.dialog).click();
  await app.send("hello");
  await expect(app.answers).toContainText("no model");
});

test("blocks are grouped by project, each with its state, last action, cost and unread mark", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const other = sandbox.mkdir("home/other");
  const finished = await belay.newBlock("Finished", { agent: "claude" });
  await belay.ask(finished, "say All green.", result("All green.", 0.25), "no-result");
  await belay.ask(await belay.newBlock("Broken"), "fail");
  await belay.ask(await belay.newBlock("Limited"), "fail rate_limited");
  await belay.ask(await belay.newBlock("Asking", { cwd: other }), "run true");
  await belay.send(await belay.newBlock("Busy", { cwd: other }), "hang");
  await page.goto(`${belay.url}#token=${TOKEN}`);

  const row = (project: string, name: string) => app.pane(project).getByRole("link", { name });
  await expect(row("project", "Finished")).toContainText(/Done.*All green\..*\$0\.25/);
  await expect(row("project", "Broken")).toContainText("Failed");
  await expect(row("project", "Limited")).toContainText("Rate-limited");
  await expect(row("other", "Asking")).toContainText(/Needs you.*Run true/);
  await expect(row("other", "Busy")).toContainText(/Working.*\ds/);
  const shapes = await app.main.locator(".block-row .status svg").evaluateAll((all) => all.map((svg) => svg.innerHTML));
  expect(new Set(shapes).size).toBe(5);
  await expect(page).toHaveTitle("(3) Belay");

  const { settled_at } = await belay.block(finished);
  await expect(row("project", "Finished").getByLabel("Unread")).toBeVisible();
  await row("project", "Finished").click();
  await expect(app.answers).toHaveText("All green.");
  await page.goBack();
  await expect(row("project", "Finished").getByLabel("Unread")).toBeHidden();
  await expect(row("project", "Finished").locator("time")).toHaveAttribute("datetime", `${settled_at}`);
});

test("stalled and rate-limited agents are told from working ones", async ({ sandbox, server, app }) => {
  sandbox.install("claude", programs.scripted);
  await server.start("--stall-after", "1s");
  const start = async (name: string, ...frames: string[]) =>
    server.send(await server.newBlock(name, { agent: "claude" }), ...frames, "hang");
  await start("Silent", "say Thinking it over.");
  await start("Throttled", rateLimited(3600));
  await start("Reading", call("slow", "Read", { file_path: `${sandbox.work}/src/a.go` }));
  await app.open();

  const row = (name: string) => app.pane("project").getByRole("link", { name });
  await expect(row("Silent")).toContainText("Stalled");
  await expect(row("Throttled")).toContainText("Rate-limited");
  await expect(row("Reading")).toContainText("WorkingReadingRead src/a.go");
  await app.button("Stop", app.inbox).click();
  await expect(row("Silent")).toContainText("Cancelled");
  await row("Throttled").click();
  await expect(app.main.getByRole("status").filter({ hasText: /Rate-limited until \d/ })).toBeVisible();
});

test("no crowd and no archive hides a block that wants the person", async ({ sandbox, belay, app, page }) => {
  await belay.ask(await belay.newBlock("Oldest"), "say Finished at last.");
  const archived = await belay.newBlock("Put away");
  await belay.ask(archived, "run true");
  await belay.api("PATCH", `/blocks/${archived}`, { archived: true });
  for (let index = 0; index < 12; index++) await belay.newBlock(`Session ${index}`);
  await belay.api("POST", "/runs?wait=true", { agent: "demo", cwd: sandbox.work, prompt: "say scripted" });
  await app.open();

  for (const list of [app.sidebar, app.pane("project")]) {
    await expect(list.getByRole("link", { name: "Oldest" })).toBeVisible();
    await expect(list).not.toContainText("scripted");
  }
  await expect(app.inbox).toContainText("Put away");
  await app.button("Allow").click();
  await expect(page).toHaveTitle("Belay");
});

test("the inbox answers permissions, questions and plans, and dismisses failures, in place", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const ids: Record<string, string> = {};
  for (const [name, script] of Object.entries({
    Allowed: "run touch allowed",
    Denied: "run touch denied",
    Question: "ask",
    Choice: "ask",
    Plan: "plan",
    Overloaded: "fail",
    Failure: "fail",
    Second: "fail",
    Third: "fail refused",
  })) {
    ids[name] = await belay.newBlock(name);
    await belay.ask(ids[name], script);
  }
  await app.open();
  const item = (name: string) => app.inbox.locator(".inbox-item").filter({ has: page.getByRole("link", { name }) });

  await app.button("Allow", item("Allowed")).click();
  await item("Denied").getByLabel("Reason, if you deny").fill("Not today");
  await page.keyboard.press("Enter");
  await item("Question").getByLabel("Your own answer").fill("Something else entirely");
  await page.keyboard.press("Enter");
  await item("Choice").getByLabel("Bowline").check();
  await app.button("Answer", item("Choice")).click();
  await app.button("Continue", item("Overloaded")).click();
  await app.button("Approve plan", item("Plan")).click();
  await app.button("Dismiss", item("Failure")).click();
  await expect(app.button("Continue", item("Third"))).toBeHidden();
  await app.button("Dismiss 2 failures").click();

  await expect(app.main.getByText("Nothing needs you.")).toBeVisible();
  await expect(page).toHaveTitle("Belay");
  for (const id of Object.values(ids)) await belay.waitFor(id, "idle");
  expect(["allowed", "denied"].map((name) => existsSync(join(sandbox.work, name)))).toEqual([true, false]);
  expect(JSON.stringify(await belay.events(`${ids.Denied}`, "tool_result"))).toContain("Not today");
  expect((await belay.block(`${ids.Question}`)).result?.text).toContain("Something else entirely");
  expect((await belay.block(`${ids.Choice}`)).result?.text).toContain("Bowline");
  expect((await belay.events(`${ids.Overloaded}`, "user")).map(({ text }) => text)).toEqual(["fail", "Continue."]);
});

test("a request survives a reload, takes one answer from two tabs, and expires with its agent", async ({
  belay,
  app,
  page,
  context,
}) => {
  const id = await belay.newBlock("Careful");
  await belay.ask(id, "run echo once");
  await app.open(`/b/${id}`);
  await page.reload();
  const second = new App(await context.newPage(), belay);
  await second.open(`/b/${id}`);

  const buttons = await Promise.all([app, second].map((tab) => tab.button("Allow").elementHandle()));
  await Promise.all(buttons.map((button) => button?.dispatchEvent("click")));
  await belay.waitFor(id, "idle");
  expect(await belay.events(id, "request_resolved")).toHaveLength(1);
  expect(await belay.events(id, "tool_result")).toHaveLength(1);
  await expect(second.button("Allow")).toBeHidden();

  await belay.ask(id, "run echo twice");
  await expect(app.button("Allow")).toBeVisible();
  process.kill(Number((await belay.block(id)).meta["session:active_pid"]), "SIGKILL");
  await expect(app.button("Allow")).toBeHidden();
  await expect(app.transcript.getByText("Expired")).toBeVisible();
});

test("desktop notifications come only after opting in", async ({ belay, app, page }) => {
  const shown: string[] = [];
  await page.exposeFunction("notified", (title: string) => shown.push(title));
  await page.addInitScript(`
    document.hasFocus = () => false;
    window.Notification = class {
      static requestPermission = async () => "granted";
      constructor(title) { notified(title); }
    };`);
  const [before, after] = [await belay.newBlock("Before"), await belay.newBlock("After")];
  const flagged = await belay.newBlock("Flagged");
  await app.open();

  await belay.ask(before, "run true");
  await expect(page).toHaveTitle("(1) Belay");
  await app.choose("Preferences", "Desktop notifications", app.sidebar);
  await belay.ask(after, "run true");
  await expect.poll(() => shown).toEqual(["After: Needs you"]);

  await test.step("a block that was in the inbox already tells of a new request", async () => {
    await belay.api("PATCH", `/blocks/${flagged}/meta`, { "session:resume_failed": true });
    await expect.poll(() => shown).toHaveLength(2);
    await belay.ask(flagged, "run true");
    await expect.poll(() => shown.at(-1)).toBe("Flagged: Needs you");
  });
});
