import { chmodSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Locator } from "@playwright/test";
import type { Block } from "../src/api/types";
import type { App } from "./support/app";
import { expect, test } from "./support/fixtures";
import { inspect, SCREENS } from "./support/inspect";
import { lastModelRequest } from "./support/model";
import { programs } from "./support/programs";
import type { Sandbox } from "./support/sandbox";
import type { Server } from "./support/server";

const IDENTITY = "[user]\nname = Test\nemail = test@example.com\n";

const STORY = "a task goes from one prompt, through two real agents and a conflict, to the main branch";

test(STORY, ({ sandbox, server, app }) => landTask(sandbox, server, app));

test(`${STORY}, on a worker`, ({ sandbox, server, app }) => {
  test.skip(process.env.BELAY_TEST_THOROUGH !== "1", "only in a thorough run, as the Go tests tell it there with curl");
  return landTask(sandbox, server, app, "box");
});

async function landTask(sandbox: Sandbox, server: Server, app: App, worker?: string) {
  const { page } = app;
  test.slow();
  const model = await sandbox.installClaude();
  sandbox.installCodex(model);
  sandbox.write(join(sandbox.home, ".gitconfig"), IDENTITY);
  sandbox.repository(sandbox.work, {
    "shop.conf": "currency = EUR\nshipping = 5\n",
    "notes.txt": "Mine.\n",
    ".gitignore": ".env\ndeps\n",
    ".worktreeinclude": ".env\n",
    ".belay/config.toml": "setup = 'cp .env deps'\n",
  });
  sandbox.write(join(sandbox.work, ".env"), "tax = 19\n");
  const notes = sandbox.write(join(sandbox.work, "notes.txt"), "Mine, and not committed.\n");
  await server.start("--cluster-listen", "127.0.0.1:0");
  const dataDir = join(sandbox.dir, worker ?? "data");
  if (worker) {
    const { join: invitation } = await server.api<{ join: string }>("POST", "/workers", { name: worker });
    await sandbox.start(programs.belay, ["worker", "--join", invitation, "--data-dir", dataDir], /./);
    await expect.poll(() => server.api("GET", "/workers")).toMatchObject({ workers: [{ online: true }] });
  }
  await page.setViewportSize(SCREENS.desktop);
  await app.open();
  const [claude, codex] = [app.pane("Make shipping free (claude)"), app.pane("Make shipping free (codex)")];
  const settled = expect.configure({ timeout: 90_000 });
  async function allow(pane: Locator) {
    await settled(app.button("Allow", pane)).toBeVisible();
    await app.button("Allow", pane).click();
  }

  await test.step("one prompt starts both, each in a worktree that is set up", async () => {
    const edit = "sed -i s/5/0/ shop.conf; cat deps >> shop.conf; git branch --show-current > by.txt";
    await app.button("New block", app.sidebar).click();
    await app.dialog.getByLabel("Prompt").fill(`Make shipping free\n[[sh ${edit} ;; say It is free.]]`);
    if (worker) {
      await app.dialog.getByLabel("Worker").selectOption(worker);
      await app.dialog.getByLabel("Directory").fill(sandbox.work);
    }
    await app.button("codex", app.dialog).click();
    await app.button("Create", app.dialog).click();
    await app.button("Approve and run", claude).click();
    for (const pane of [claude, codex]) await allow(pane);
    await settled(app.answers).toHaveText(["It is free.", "It is free."]);
  });
  const { blocks } = await server.api<{ blocks: Block[] }>("GET", "/blocks");

  await test.step("their changes are compared", async () => {
    await app.button("Close the pane", codex).click();
    await app.button("Changes").click();
    await app.choose("Compare with", "Make shipping free (codex)");
    await expect(claude.locator("ins")).toHaveText([/^belay\/claude/, "shipping = 0", "tax = 19"]);
    await expect(codex.locator("ins")).toHaveText([/^belay\/codex/, "shipping = 0", "tax = 19"]);
    await inspect(page, "landing-compare");
    await app.button("Close the pane", codex).click();
  });

  await test.step("the agent gets two comments", async () => {
    for (const [line, text] of [
      ["old line 2", "Why not five?"],
      ["line 3", "Make it 21."],
    ] as const) {
      await app.button(`Comment on ${line}`).click();
      await page.getByRole("textbox", { name: "Comment" }).fill(text);
      await app.button("Add comment").click();
      await expect(page.getByRole("textbox", { name: "Comment" })).toBeHidden();
    }
    await app.button("Send 2 comments").click();
    await app.dialog.getByLabel("Message").fill("[[sh sed -i s/19/21/ shop.conf ;; say Changed.]]");
    await app.button("Send", app.dialog).click();
    await allow(claude);
    await settled(claude.locator("ins").last()).toHaveText("tax = 21");
    await expect(page.getByRole("article", { name: "Comment on line 3" })).toContainText("SentOutdated");
    const request = await lastModelRequest(model);
    expect(request).toMatch(/shop\.conf:2 \(old side.{0,60}shipping = 5.{0,20}Why not five\?/);
    expect(request).toMatch(/shop\.conf:3 \(new side.{0,20}tax = 19.{0,20}Make it 21\./);
  });

  await test.step("the base moves on and conflicts, and the agent resolves that", async () => {
    await expect(app.button("Merge…")).toBeVisible();
    sandbox.write(join(sandbox.work, "shop.conf"), "currency = USD\nshipping = 7\n");
    sandbox.git(sandbox.work, "commit", "-qm", "Sell in dollars", "shop.conf");
    await app.button("Refresh").click();
    await app.button("Update from main").click();
    await expect(claude.getByRole("status")).toContainText("Conflicts in 1 fileshop.conf");
    await expect(claude.locator(".marker")).toHaveCount(3);
    await inspect(page, "landing-conflict");

    await app.button("Ask the agent to resolve").click();
    await settled.poll(() => lastModelRequest(model)).toMatch(/stopped at conflicts.*- shop\.conf/);
    // The mock model does only what a script tells it.
    const resolve = "printf 'currency = USD\\nshipping = 0\\ntax = 21\\n' > shop.conf; git commit -qam Resolve";
    await server.send(blocks.find(({ agent }) => agent === "claude")?.id ?? "", `[[sh ${resolve}]]`);
    await settled(app.button("Allow")).toBeVisible();
    await inspect(page, "landing-asks");
    await allow(claude);
    await settled(claude.locator("ins")).toHaveText([/^belay\/claude/, "shipping = 0", "tax = 21"]);
  });

  await test.step("it is merged, having no remote to be pushed to", async () => {
    await expect(claude).toContainText("commits ahead");
    await expect(app.button("Push")).toBeHidden();
    await app.button("Merge…").click();
    await app.dialog.getByLabel("Commit message").fill("Ship for free");
    await inspect(page, "landing-merge");
    await app.button("Merge", app.dialog).click();
    await expect(claude).toContainText("Merged into main");
    await inspect(page, "landing-merged");
    expect(sandbox.git(sandbox.work, "log", "--format=%s")).toBe("Ship for free\nSell in dollars\nBegin\n");
    expect(readFileSync(join(sandbox.work, "shop.conf"), "utf8")).toBe("currency = USD\nshipping = 0\ntax = 21\n");
  });

  await test.step("both are deleted, and nothing is left", async () => {
    await app.sidebar.getByRole("link", { name: "Overview" }).click();
    await expect(page.locator(".branch-state")).toContainText([/belay\/codex.*\+3−12 behind/, /belay\/claude.*merged/]);
    await inspect(page, "landing-overview");
    await app.choose("Actions for Make shipping free (claude)", "Delete");
    await expect(app.dialog).toContainText("Both go too, and hold no work.");
    await app.button("Delete", app.dialog).click();
    await app.choose("Actions for Make shipping free (codex)", "Delete");
    await page.getByLabel("Discard the work").check();
    await app.button("Delete", app.dialog).click();
    await expect.poll(() => ["worktrees", "snapshots"].flatMap((dir) => readdirSync(join(dataDir, dir)))).toEqual([]);
    await expect.poll(() => sandbox.git(sandbox.work, "for-each-ref", "--format=%(refname)")).toBe("refs/heads/main\n");
    expect(sandbox.git(sandbox.work, "status", "--short")).toBe(" M notes.txt\n");
    expect(readFileSync(notes, "utf8")).toBe("Mine, and not committed.\n");
  });
}

test("on a phone, a hook is watched, cancelled and refuses; a push gives its link; a conflict is aborted", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const script = (path: string, body: string) => chmodSync(sandbox.write(path, `#!/bin/sh\n${body}\n`), 0o755);
  sandbox.write(join(sandbox.home, ".gitconfig"), IDENTITY);
  sandbox.repository(sandbox.work, { "a.txt": "before\n" });
  const remote = sandbox.mkdir("remote");
  sandbox.git(remote, "init", "-q", "--bare");
  sandbox.git(sandbox.work, "remote", "add", "origin", remote);
  script(join(remote, "hooks/post-receive"), "echo https://forge.example/shop/pull/new/fix");
  const id = await belay.newBlock("Fix", { worktree: true, branch: "fix" });
  const file = sandbox.write(join((await belay.block(id)).cwd, "a.txt"), "after\n");
  const hook = join(sandbox.work, ".git/hooks/pre-commit");
  await page.setViewportSize(SCREENS.phone);
  await app.open(`/b/${id}:changes`);
  const output = page.getByRole("region", { name: "Output" });

  async function commit() {
    await app.choose("Other steps", "Commit…");
    await expect(app.dialog.getByLabel("Commit message")).toHaveValue("Say after");
    await app.button("Commit", app.dialog).click();
  }

  script(hook, "echo Checking a.txt; exec sleep 600");
  await app.choose("Other steps", "Commit…");
  await app.dialog.getByLabel("Commit message").fill("Say after");
  await app.button("Commit", app.dialog).click();
  await expect(output).toContainText("Checking a.txt");
  await inspect(page, "landing-hook");
  await app.button("Cancel").click();

  script(hook, "echo a.txt:1: too short; exit 1");
  await commit();
  await expect(app.main).toContainText("Could not commit");
  await expect(output).toContainText("a.txt:1: too short");
  await inspect(page, "landing-refused");

  rmSync(hook);
  await commit();
  await expect(app.main).toContainText("1 commit ahead");
  await app.choose("Other steps", "Push");
  await expect(page.getByRole("link", { name: "Open a pull request" })).toHaveAttribute(
    "href",
    "https://forge.example/shop/pull/new/fix",
  );
  expect(sandbox.git(remote, "log", "-1", "--format=%s", "fix")).toBe("Say after\n");
  await inspect(page, "landing-pushed");

  sandbox.write(join(sandbox.work, "a.txt"), "other\n");
  sandbox.git(sandbox.work, "commit", "-qam", "Say other");
  await app.button("Refresh").click();
  await expect(app.main).toContainText("will conflict in 1 file");
  await app.button("Update from main").click();
  await app.button("Abort…").click();
  await app.button("Abort", app.dialog).click();
  await expect(app.button("Update from main")).toBeVisible();
  expect(readFileSync(file, "utf8")).toBe("after\n");
});
