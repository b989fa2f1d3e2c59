import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { App } from "./support/app";
import { expect, test } from "./support/fixtures";
import { lastModelRequest } from "./support/model";

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test("a Claude Code session comes back from a crash", async ({ sandbox, server, app, page, context }) => {
  const model = await sandbox.installClaude();
  await server.start();
  const pidFile = join(sandbox.work, "command.pid");
  const banner = "This session was interrupted";
  let id = "";

  await test.step("the printed URL opens the UI, signed in", async () => {
    await page.goto(server.loginUrl);
    await expect(page.getByRole("listitem").filter({ hasText: "claude default" })).toContainText(/\d+\.\d+/);
    expect(page.url()).not.toContain("code=");
  });

  await test.step("an answer streams, and a command is approved", async () => {
    await app.button("Create a block").click();
    await app.button("Create", app.dialog).click();
    await app.send(
      `The code word is heron. [[say First half. ;; gate rest ;; say Second half. ;; sh echo $$ > ${pidFile}; sleep 600]]`,
    );
    id = page.url().split("/").at(-1) ?? "";

    await expect(app.answers).toHaveText("First half.");
    await fetch(`${model}/mock/gates/rest`, { method: "POST" });
    await expect(app.answers).toHaveText("First half. Second half.");
    await app.button("Allow").click();
    await expect.poll(() => existsSync(pidFile) && readFileSync(pidFile, "utf8")).toMatch(/\d\n/);
  });

  await test.step("kill -9 takes the CLI and its command too", async () => {
    const pids = [Number((await server.block(id)).meta["session:active_pid"]), Number(readFileSync(pidFile, "utf8"))];
    expect(pids.map(isAlive)).toEqual([true, true]);
    await server.kill9();
    await expect.poll(() => pids.map(isAlive)).toEqual([false, false]);
    await expect(page.getByRole("alert")).toContainText("Connection lost");
  });

  await test.step("after a restart the transcript is whole, under a banner", async () => {
    await server.start();
    await expect(app.main.getByText(banner)).toBeVisible();
    await expect(app.button("Resume")).toBeVisible();
    await expect(app.transcript).toContainText("The server stopped during this turn");
    await expect(app.answers).toHaveText("First half. Second half.");
  });

  await test.step("Dismiss clears the banner in a second tab too", async () => {
    const second = new App(await context.newPage(), server);
    await second.open(`/b/${id}`);
    await expect(second.main.getByText(banner)).toBeVisible();
    const cleared = page.waitForRequest(
      (sent) => sent.url().endsWith("/update_object_meta") && /was_interrupted/.test(sent.postData() ?? ""),
    );
    await app.button("Dismiss").click();
    await cleared;
    await expect(app.main.getByText(banner)).toBeHidden();
    await expect(second.main.getByText(banner)).toBeHidden();
    await second.page.close();
  });

  await test.step("the next message resumes the conversation", async () => {
    await app.send("Go on. [[say Back again.]]");
    await expect(app.answers.last()).toHaveText("Back again.");
    expect(await lastModelRequest(model)).toContain("heron");
    await expect(app.transcript.locator(".divider")).toHaveCount(1);
  });

  await test.step("a session that the CLI rejects is answered once, in a fresh conversation", async () => {
    const stale = await server.newBlock("Stale", { agent: "claude", session_id: crypto.randomUUID() });
    await app.sidebar.getByRole("link", { name: "Stale" }).click();
    await app.send("Hello. [[say Starting afresh.]]");
    await expect(app.main.getByText("The earlier conversation could not be resumed")).toBeVisible();
    await expect(app.transcript).toContainText("A fresh conversation starts here");
    await expect(app.answers).toHaveText(["Starting afresh."]);
    await server.waitFor(stale, "idle");
    expect(await server.events(stale, "result")).toHaveLength(1);
  });
});
