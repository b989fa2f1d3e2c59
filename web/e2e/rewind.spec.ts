import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "./support/fixtures";
import { inspect, SCREENS } from "./support/inspect";

test("turns show their changes, and are rewound, brought back, found and forked", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  sandbox.repository(sandbox.work, { "notes.txt": "one\ntwo\n", "old.txt": "old\n" });
  const id = await belay.newBlock("Notes", { permission_mode: "bypass" });
  const file = (name: string) => join(sandbox.work, name);
  const second = "run echo walnut >> notes.txt; rm old.txt; seq 3 > new.txt\nsay I have added the walnut.";
  await belay.ask(id, "run echo first > first.txt", "say The first file is there.");
  await belay.api("POST", `/blocks/${id}/messages?wait=true`, {
    text: second,
    attachments: [{ name: "brief.txt", data: btoa("A brief.") }],
  });
  await belay.ask(id, "say Nothing more to do.");
  await page.setViewportSize(SCREENS.desktop);
  await app.open(`/b/${id}`);

  await test.step("a turn's own diff", async () => {
    await app.button("3 files +4 −1").click();
    await expect(app.button("Which changes")).toHaveText("Turn 2");
    await expect(page.getByRole("region", { name: "Diff" })).toContainText("walnut");
    await expect(app.main).not.toContainText("first.txt");
    await inspect(page, "turn-diff");
    await page.goBack();
  });

  await test.step("a conflict is named, and leaves only the conversation", async () => {
    sandbox.write(file("old.txt"), "mine\n");
    await app.button("Rewind to before turn 2").click();
    await expect(app.dialog.getByRole("list", { name: "Files in conflict" })).toContainText("old.txt");
    await expect(app.dialog.getByRole("radio", { disabled: false })).toHaveAccessibleName(/^The conversation only/);
    await inspect(page, "rewind-conflict");
    await page.keyboard.press("Escape");
    rmSync(file("old.txt"));
  });

  async function rewind() {
    await app.button("Rewind to before turn 2").press("Enter");
    await expect(app.dialog.getByRole("listitem")).toHaveText([/new.txt.*Deleted/, /notes.txt/, /old.txt.*Comes back/]);
  }
  async function confirm() {
    await expect(app.dialog.getByRole("radio", { name: "The conversation and the files" })).toBeFocused();
    await page.keyboard.press("Enter");
    await expect(app.answers).toHaveText(["Bash is done", "The first file is there."]);
    await expect(app.composer).toBeFocused();
    await expect(app.composer).toHaveValue(`A draft\n\n${second}`);
    await expect(app.main.getByText("brief.txt")).toHaveCount(1);
    expect(readFileSync(file("notes.txt"), "utf8")).toBe("one\ntwo\n");
  }

  await test.step("a rewind keeps the draft, and can be undone", async () => {
    await app.composer.fill("A draft");
    await rewind();
    await inspect(page, "rewind");
    await confirm();
    await inspect(page, "rewound");
    await app.button("Undo").click();
    await expect(app.answers).toHaveCount(5);
    expect(existsSync(file("new.txt"))).toBe(true);

    await page.setViewportSize(SCREENS.phone);
    await rewind();
    await inspect(page, "rewind");
    await confirm();
    await app.send("recall");
    await expect(app.answers.last()).toContainText("You have said");
    await expect(app.answers.last()).not.toContainText("walnut");
    await expect(app.button("Undo")).toHaveCount(0);
  });

  await test.step("dropped turns unfold, by hand or for a search", async () => {
    const divider = app.button(/^Rewound to before turn 2/);
    await divider.click();
    await expect(app.answers.filter({ hasText: "I have added the walnut." })).toBeVisible();
    await inspect(page, "dropped");
    await divider.click();
    await expect(app.answers).toHaveCount(3);

    await page.setViewportSize(SCREENS.desktop);
    await app.open('/search?q="added the walnut"');
    await app.main.getByRole("link", { name: /Answer Rewound/ }).click();
    await expect(app.transcript.locator("[data-found][data-dropped] mark").first()).toBeInViewport();
    await inspect(page, "dropped");
  });

  await test.step("a dropped turn is forked with its files", async () => {
    await app.choose("Turn 2", "Fork after it");
    await app.dialog.getByLabel("Own git worktree").check();
    await app.button("Fork", app.dialog).click();
    await expect(app.pane("Notes (fork)").locator('[data-type="text"]').last()).toHaveText("I have added the walnut.");
    const fork = await belay.block(page.url().split(",")[1]?.split("?")[0] ?? "");
    expect(readFileSync(join(fork.cwd, "new.txt"), "utf8")).toBe("1\n2\n3\n");
  });
});

test("outside a repository the conversation is rewound, and the dialog says why the files cannot be", async ({
  belay,
  app,
  page,
}) => {
  const id = await belay.newBlock("Loose");
  await belay.ask(id, "say hazel");
  await app.open(`/b/${id}`);
  await app.button("Turn 1").waitFor();
  await page.keyboard.press("ControlOrMeta+k");
  await page.keyboard.type("rewind");
  await page.keyboard.press("Enter");
  await expect(app.dialog).toContainText("did not begin in a git repository");
  await app.button("Rewind the conversation", app.dialog).click();
  await expect(app.composer).toHaveValue("say hazel");
  await expect(app.answers).toHaveCount(0);
});
