import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "./support/fixtures";
import { inspect, SCREENS } from "./support/inspect";

const EXAMPLE = join(import.meta.dirname, "../../examples/grading/tasks.csv");
const SOLUTIONS = { "the sum of": "expr $1 + $2", "in capitals": "echo $1", "how many": "echo $#" };

test("the example compares Claude Code and Codex, and a cell shows why a trial failed", async ({
  sandbox,
  server,
  app,
  page,
}) => {
  const model = await sandbox.installClaude();
  sandbox.installCodex(model);
  for (const [text, solution] of Object.entries(SOLUTIONS)) {
    const standing = new URLSearchParams({ text, script: `[[write solution.sh ${solution}]]` });
    await fetch(`${model}/mock/when?${standing}`, { method: "POST" });
  }
  await server.start();
  await app.open("/batches");
  await app.button("New batch").click();
  await page.getByLabel("File", { exact: true }).setInputFiles(EXAMPLE);
  await page.getByLabel("Prompt").fill("Write solution.sh, a POSIX shell script that must {{task}}.");
  await page.getByLabel("Permissions").selectOption("accept_edits");
  await app.dialog.getByText("Check and compare").click();
  await app.choose("Add a check", "A command succeeds", app.dialog);
  const command = page.getByRole("textbox", { name: "Check 1" });
  await expect(command).toBeFocused();
  await command.fill('sh try.sh | tee /dev/stderr | grep -qx "$ITEM_EXPECTED"');
  await app.dialog.getByText("A file to write once the agent has gone").click();
  await page.getByLabel("Path").fill("try.sh");
  await page.getByLabel("Content").fill("{{tyr}}");
  // The third arm is the demo, which solves nothing.
  for (const [arm, agent] of Object.entries({ "arm 2": "codex", "arm 3": "demo" })) {
    await app.button("Compare with another agent", app.dialog).click();
    await app.dialog.getByRole("group", { name: arm }).getByLabel("Agent").selectOption(agent);
  }
  await expect(app.dialog).toContainText("3 items, 9 trials");
  await app.button("Start", app.dialog).click();
  await expect(app.dialog.getByRole("group", { name: "check 1" }).getByRole("alert")).toContainText('no "tyr"');
  await page.getByLabel("Content").fill("{{try}}");
  await inspect(page, "new-graded-batch");
  await app.button("Start", app.dialog).click();

  await expect(app.main).toContainText("9 of 9 finished", { timeout: 120_000 });
  const rates = app.pane("Pass rate").getByRole("listitem");
  await expect(rates).toHaveText([/^claude2 of 3 passed.*66.7%9.4% to 99.2%$/, /^codex2 of 3/, /^demo0 of 3/]);
  await expect(app.pane("Comparisons")).toContainText("codex against claude: within the noise, on 3 items");
  await expect(app.pane("Comparisons")).toContainText("Worse on 2 items: sum, count");
  expect(existsSync(join(sandbox.work, "solution.sh"))).toBe(false);
  expect(await app.download("Download results", "JUnit")).toContain('<testcase name="shout" classname="codex"');
  await inspect(page, "graded-batch");

  await app.button("Where arms disagree").click();
  await expect(app.main.locator("tbody th")).toHaveText(["sum", "count"]);
  await page.setViewportSize(SCREENS.phone);
  await app.button("All").click();
  await inspect(page, "graded-batch");
  await app.button("shout · codex: Not passed").click();
  await expect(app.dialog.getByRole("region", { name: "Checks" })).toContainText("belay\n[It exited with code 1.]");
  await expect(app.dialog.locator("ins")).toHaveText("echo $1");
  await inspect(page, "trial");
  await app.dialog.getByRole("link", { name: "Transcript" }).click();
  await expect(app.transcript).toContainText("print its argument in capitals");
  await app.button("Not passed").click();
  await expect(app.dialog.locator("ins")).toHaveText("echo $1");
});

test("a grid is read a page at a time, and the report is compared with an earlier batch", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  /** Grades one item for each prompt. It passes if the answer is "yes". */
  async function grade(name: string, prompts: string[], more: object = {}): Promise<string> {
    const defaults = { agent: "demo", cwd: sandbox.work, checks: [{ equals: "yes" }] };
    const items = prompts.map((prompt, index) => ({ key: `item-${index + 1}`, prompt }));
    return (await belay.api<{ id: string }>("POST", "/batches?wait=true", { name, defaults, items, ...more })).id;
  }
  const monday = await grade("Monday", ["say no", "say no"]);
  await grade("Other arms", ["say yes"], { arms: [{ name: "x" }, { name: "y" }] });
  await grade("Ungraded", ["say yes"], { defaults: { agent: "demo", cwd: sandbox.work } });
  const tuesday = await grade("Tuesday", ["crash", "say yes"]);
  await grade("Wednesday", [...Array(100).fill("say yes"), "say no"]);
  await grade("Thursday", ["say yes"]);

  await app.open("/batches");
  const rows = app.main.getByRole("listitem");
  await expect(rows.filter({ hasText: "Monday" }).locator("[data-tone=green]")).toHaveCount(0);
  await expect(rows.filter({ hasText: "Tuesday" })).toContainText("1 with errors");
  await rows.getByRole("link", { name: "Wednesday" }).click();

  const keys = app.main.locator("tbody tr > :first-child");
  await expect(keys).toHaveCount(100);
  await expect(app.button("Previous")).toBeDisabled();
  await app.clickTwice(app.button("Next"));
  await expect(keys).toHaveText(["item-101"]);
  await expect(app.button("Next")).toBeDisabled();
  await page.reload();
  await expect(app.main).toContainText("Page 2");
  await app.button("item-101: Not passed").click();
  await expect(app.dialog).toContainText('The answer is not "yes"');
  await page.goBack();
  await expect(app.dialog).toBeHidden();
  await page.goForward();
  await app.button("Previous").click();
  await expect(keys.first()).toHaveText("item-1");
  await expect(keys.first()).toBeInViewport();
  await app.button("Answers").click();
  await app.button("Not passed").click();
  await expect(keys).toHaveText(["item-101"]);

  const menu = "Compare with an earlier batch";
  await app.button(menu).click();
  await expect(page.getByRole("menuitemcheckbox")).toHaveText(["None", /^Tuesday/, /^Monday/]);
  await page.getByRole("menuitemcheckbox", { name: "Monday" }).click();
  const comparisons = app.pane("Comparisons");
  await expect(comparisons).toContainText("This batch against the earlier batch: within the noise, on 2 items");
  await expect(comparisons).toContainText("Better on 2 items: item-1, item-2");
  await app.choose(menu, "Tuesday");
  await expect(comparisons).toContainText("Better on 1 item: item-1");
  await belay.api("DELETE", `/batches/${monday}`);
  await app.choose(menu, "Monday");
  await expect(app.main.getByRole("alert")).toBeVisible();
  await expect(comparisons).toBeHidden();
  await app.choose(menu, "None");
  await expect(app.pane("Pass rate")).toContainText("100 of 101 passed");

  await app.open(`/batches/${tuesday}`);
  await expect(app.pane("Pass rate")).toContainText("1 of 2 passed");
  await expect(app.main.getByRole("button", { name: /^Retry/ }), "a crash's verdict is final").toHaveCount(0);
});
