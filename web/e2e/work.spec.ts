import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Route } from "@playwright/test";
import type { Agent } from "../src/api/types";
import { expect, test } from "./support/fixtures";
import { inspect } from "./support/inspect";

test("the checklist, a built-in subagent, tasks and timers are shown, and can be ended", async ({
  belay,
  app,
  page,
}) => {
  const id = await belay.newBlock("Climb", { permission_mode: "bypass" });
  await app.open(`/b/${id}`);
  await app.send("todo Check the knot, Take in the slack, Climb\nexplore the anchors");
  await expect(app.button(/^Checklist Check the knot 0 of 3 done/)).toBeVisible();
  await expect(app.button("Subagent the anchors")).toBeVisible();
  await expect(app.transcript.locator('[data-depth="1"]')).toHaveText([/^Read/, /I looked for the anchors/]);

  await app.button(/^Checklist/).click();
  await app.send("tick\ntimer 1h\nbackground echo on belay; sleep 600\nbackground sleep 601");
  await expect(page.getByRole("list", { name: "Checklist" }).getByRole("listitem")).toHaveText([
    "Done: Check the knot",
    "In progress: Take in the slack",
    "To do: Climb",
  ]);
  await belay.waitFor(id, "waiting");
  await expect(app.button("Cancel the background tasks")).toBeVisible();
  await inspect(page, "work-session");
  await app.choose("Actions", "Stop the agent");
  await expect(app.dialog).toContainText(/also ends 2 background tasks, 1 timer: .*sleep 601/);
  await page.keyboard.press("Escape");

  await app.button(/^2 background tasks, 1 timer/).click();
  const task = (text: string) => app.dialog.getByRole("listitem").filter({ hasText: text });
  await app.button("Output", task("echo")).click();
  await expect(task("echo").locator("pre")).toHaveText("on belay");
  const stopping = new Promise<Route>((resolve) => void page.route("**/stop", resolve, { times: 1 }));
  await app.button("Stop", task("Wake up")).click();
  await expect(task("Wake up")).toContainText("Stopping");
  await (await stopping).continue();
  await expect(task("Wake up")).toContainText("Stopped");
  await inspect(page, "work-tasks");
  await app.button("Stop", task("echo")).click();
  await expect(task("echo")).toContainText("Stopped");
  await page.keyboard.press("Escape");

  await app.button("Cancel the background tasks").click();
  await belay.waitFor(id, "idle");
  await expect(app.button(/^1 background task/)).toBeHidden();
  await app.choose("Actions", "Background tasks");
  await expect(app.dialog.getByRole("listitem")).toHaveText([/Stopped/, /Stopped/, /Stopped/]);
  await page.keyboard.press("Escape");
  await app.open();
  await expect(app.main.getByRole("link", { name: /Climb/ })).toContainText("Checklist: 1/3");
  await inspect(page, "work-overview");
});

test("a session takes effort, tools, files and rules for its project", async ({ sandbox, belay, app, page }) => {
  const listed = await belay.api<{ agents: Agent[] }>("GET", "/agents");
  const changes: Record<string, Partial<Agent>> = {
    claude: { too_old: true, version: "1.0.0", min_version: "2.0.0", hint: "" },
    codex: { available: true, version: "9.0.0", newer_than_tested: true, tested_version: "1.2.3" },
  };
  const agents = listed.agents.map((agent) => ({ ...agent, ...changes[agent.name] }));
  await page.route("**/agents", (route) => route.fulfill({ json: { agents } }));
  await app.open();
  await expect(app.main).toContainText(/needs 2\.0\.0 or later.*Too old.*Newer than any .* \(1\.2\.3\)/);
  await inspect(page, "work-first-run");

  await app.button("Create a block").click();
  await page.getByLabel("Agent", { exact: true }).selectOption("demo");
  await expect(app.dialog.locator("datalist option")).toHaveAttribute("value", "demo");
  await page.getByLabel("Model").fill("typed-freely");
  await page.getByLabel("Effort").selectOption("high");
  await app.dialog.getByText("Tools", { exact: true }).click();
  await page.getByLabel("Allowed tools").fill("Bash(touch listed)");
  await inspect(page, "work-new-block");
  await page.getByLabel("MCP servers").fill("{docs}");
  await app.button("Create", app.dialog).click();
  await expect(app.dialog).toContainText("that is not JSON");
  await page.getByLabel("MCP servers").fill('{"mcpServers": {"docs": {"command": "true"}}}');
  await app.button("Create", app.dialog).click();
  await app.choose("Effort: high", "low");
  await expect(app.button("Effort: low")).toBeVisible();
  const id = page.url().split("/").at(-1) ?? "";
  expect(await belay.block(id)).toMatchObject({ model: "typed-freely", mcp_server_names: ["docs"] });

  const file = (name: string) => ({ name, mimeType: "text/csv", buffer: Buffer.from("a,b\n1,2\n") });
  await page.locator("[type=file]").setInputFiles([file("rows.csv"), file(`${"long".repeat(70)}.csv`)]);
  await expect(page.getByRole("list", { name: "Attachments" })).toContainText(/rows\.csv8 B.*long/);
  await app.composer.fill("run touch listed\nrecall\nrun touch denied");
  await app.button("Send").click();
  await expect(app.toasts).toContainText(/Could not send the message.*long\.csv: .*longer than 255 characters/);
  await expect(app.composer).toHaveValue(/recall/);
  await app.toasts.getByRole("button").click();
  await app.button(/^Remove long/).click();
  await app.composer.press("Enter");
  await expect(app.transcript).toContainText("My effort is: low");
  expect(existsSync(join(sandbox.work, "listed"))).toBe(true);
  const [download] = await Promise.all([page.waitForEvent("download"), app.button("rows.csv 8 B").click()]);
  expect(readFileSync(await download.path(), "utf8")).toBe("a,b\n1,2\n");

  await page.getByLabel("Reason, if you deny").fill("Not that file");
  await page.keyboard.press("Enter");
  await expect(app.transcript.locator(".reason")).toContainText("Not that file");
  await belay.waitFor(id, "idle");
  await app.send("run touch ruled");
  await expect(page.getByRole("form", { name: "Allow this command?" })).toContainText("covers: Run touch ruled");
  await inspect(page, "work-request");
  const desktop = page.viewportSize();
  await page.setViewportSize({ width: 390, height: 844 });
  await inspect(page, "work-request");
  if (desktop) await page.setViewportSize(desktop);
  await app.button("Always allow in this project").click();
  await expect(app.transcript).toContainText("Always allowed in the project");

  const other = await belay.newBlock("Other");
  await belay.ask(other, "run touch ruled");
  expect(await belay.events(other, "request")).toEqual([]);
  await app.choose("Preferences", "Always allowed in projects", app.sidebar);
  await expect(app.dialog).toContainText("Run touch ruled");
  await inspect(page, "work-rules");
  await app.button("Remove", app.dialog).click();
  await expect(app.dialog).toContainText("No rules");
  await belay.ask(other, "run touch ruled");
  expect((await belay.block(other)).state).toBe("needs_input");
});
