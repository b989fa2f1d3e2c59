import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Block } from "../src/api/types";
import { expect, test } from "./support/fixtures";
import { inspect } from "./support/inspect";

test("one prompt starts two agents, each in a worktree that is set up", async ({ sandbox, belay, app, page }) => {
  const [gate, fixed] = [join(sandbox.home, "gate"), join(sandbox.home, "fixed")];
  const setup = `cat .env; until test -e ${gate}; do sleep 0.1; done; echo no such package; test -e ${fixed}`;
  sandbox.repository(sandbox.work, {
    ".gitignore": ".env\n",
    ".worktreeinclude": ".env\n",
    ".belay/config.toml": `setup = '${setup}'\nteardown = 'make clean'\n`,
  });
  sandbox.write(join(sandbox.work, ".env"), "KEY=local\n");
  await app.open();

  await app.button("New block", app.sidebar).click();
  await expect(app.dialog.getByLabel("Prompt")).toBeFocused();
  await page.keyboard.type("say Fix the login");
  await app.button("demo", app.dialog).click();
  await app.dialog.getByLabel("Base").fill("nowhere");
  await app.button("Create", app.dialog).click();
  await expect(app.dialog.locator('[data-label="Base"]')).toContainText("has no branch or commit");
  await app.dialog.getByLabel("Base").fill("");
  await inspect(page, "start-new-block");
  await app.dialog.getByLabel("Prompt").press("Control+Enter");

  const [claude, demo] = [app.pane("say Fix the login (claude)"), app.pane("say Fix the login (demo)")];
  for (const pane of [claude, demo]) await expect(pane).toContainText("teardown: make clean");
  await inspect(page, "start-approval");
  await app.button("Approve and run", claude).click();
  for (const pane of [claude, demo]) await expect(pane.getByRole("log")).toContainText("KEY=local");
  await expect(demo.locator(".pane-header")).toContainText("Setting up");

  sandbox.write(gate, "");
  for (const pane of [claude, demo]) await expect(pane).toContainText("Your message waits for the set-up");
  await expect(demo.getByRole("log")).toContainText(/exited with code 1:\s+KEY=local\s+no such package/);
  await app.button("Go on without it", demo).click();
  sandbox.write(fixed, "");
  await app.button("Try again", claude).click();
  await expect(app.answers).toHaveText(["Fix the login", "Fix the login"]);

  const { blocks } = await belay.api<{ blocks: Block[] }>("GET", "/blocks");
  const branches = blocks.map(({ worktree }) => worktree?.branch).sort();
  expect(branches).toEqual(["belay/claude-say-fix-login", "belay/demo-say-fix-login"]);
  expect(blocks.map(({ cwd }) => existsSync(join(cwd, ".env")))).toEqual([true, true]);

  await app.button("New block", app.sidebar).click();
  await expect(app.button("demo", app.dialog)).toHaveAttribute("aria-pressed", "true");
  await expect(app.dialog.getByLabel("Prompt")).toHaveValue("");
});
