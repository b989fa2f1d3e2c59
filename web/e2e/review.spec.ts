import { chmodSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "./support/fixtures";
import { inspect, SCREENS } from "./support/inspect";

const cart = Array.from({ length: 120 }, (_, index) => `export const price${index + 1} = round(${index + 1}, "EUR");`);
const text = (lines: string[]) => `${lines.join("\n")}\n`;

test("a diff names each change, keeps the reader's place and marks, and takes comments", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  sandbox.repository(sandbox.work, {
    "src/cart.ts": text(cart),
    "src/tax.ts": "// The rate is in per cent.\nexport const rate = 19;\n",
    "docs/old.md": "# Notes\n",
    "run.sh": "echo hello\n",
    "gone.txt": "Nobody reads this.\n",
  });
  const id = await belay.newBlock("Prices", { agent: "claude", worktree: true });
  const { cwd } = await belay.block(id);
  const write = (path: string, content: string) => sandbox.write(join(cwd, path), content);
  const edited = cart.with(49, 'export const price50 = round(55, "USD");').with(99, "// Sold out.");
  write("src/cart.ts", text(edited));
  write("src/tax.ts", "// The rate is in per cent.\nexport const rate = 21;");
  write("src/zones.ts", text(cart));
  write("empty.txt", "");
  write("large.txt", "A line of text.\n".repeat(200_000));
  write("logo.png", "\0\u0001");
  renameSync(join(cwd, "docs/old.md"), join(cwd, "docs/new.md"));
  chmodSync(join(cwd, "run.sh"), 0o755);
  rmSync(join(cwd, "gone.txt"));
  symlinkSync("run.sh", join(cwd, "start"));
  await belay.begin(id);

  await page.setViewportSize(SCREENS.desktop);
  await app.open(`/b/${id}:changes`);
  const diff = page.getByRole("region", { name: "Diff" });
  const files = page.getByRole("region", { name: "Changed files" });
  const line = (content: string) => diff.locator(".review-line").filter({ hasText: content }).first();
  await expect(diff.locator(".review-note")).toHaveText([
    "An empty file.",
    "A text file of over 2 MiB, which is too large to show.",
    "A binary file.",
    "Made executable.",
    "This is a symbolic link.",
    "Renamed from docs/old.md, with the same content.",
  ]);
  await inspect(page, "review-files");

  await test.step("words and context", async () => {
    await files.getByRole("button", { name: "cart.ts" }).click();
    await expect(line("round(55").locator("mark")).toHaveText(["55", "USD"]);
    await expect(line("round(55").locator(".hljs-keyword").first()).toHaveText("export");
    await app.button("Show the next 20 lines").first().click();
    await expect(line("price73 ").getByRole("button")).toHaveAccessibleName("Comment on line 73");
  });

  await test.step("the agent's edits move nothing, and an editor stays with its lines", async () => {
    await line("round(55").getByRole("button").hover();
    await page.mouse.down();
    await line("price52 ").getByRole("button").hover();
    await page.mouse.up();
    await page.getByRole("textbox", { name: "Comment" }).fill("Keep");
    await diff.evaluate((list) => list.scrollBy(0, 90));
    await expect(app.button("Show 46 lines")).not.toBeInViewport();
    const before = await line("round(55").boundingBox();
    write("added.txt", text(cart));
    write("src/cart.ts", text(["// One.", "// Two.", ...edited]));
    await expect(page.getByRole("article", { name: "Comment on lines 52–54" })).toBeVisible();
    await expect.poll(() => line("round(55").boundingBox()).toEqual(before);
    await page.keyboard.type(" euros.");
    await inspect(page, "review-comment");
    await page.reload();
    await files.getByRole("button", { name: "cart.ts" }).click();
    await expect(page.getByRole("textbox", { name: "Comment" })).toHaveValue("Keep euros.");
    await app.button("Add comment").click();
    await expect(app.button("Send 1 comment")).toBeVisible();
    expect(await belay.api("GET", `/blocks/${id}/comments`)).toMatchObject({
      comments: [{ path: "src/cart.ts", line: 52, end_line: 54, quote: edited.slice(49, 52).join("\n") }],
    });
  });

  await test.step("a mark and a comment lapse with their lines", async () => {
    await app.button("Side by side").click();
    await expect(diff.locator(".review-pair").filter({ hasText: "round(55" })).toContainText("round(50");
    await inspect(page, "review-sides");
    await page.getByLabel("Viewed src/cart.ts").check();
    await expect(line("round(55")).toHaveCount(0);
    await expect(page.getByLabel("Viewed src/cart.ts")).toBeInViewport();
    write("src/cart.ts", text(cart.with(99, "// Sold out.")));
    await expect(page.getByLabel("Viewed src/cart.ts")).not.toBeChecked();
    await expect(diff.getByRole("article")).toContainText(["Outdated"]);
    await expect(diff.getByRole("blockquote")).toContainText("round(55");
  });

  await test.step("on a phone, and by keys", async () => {
    await page.setViewportSize(SCREENS.phone);
    await app.button("Files").click();
    await inspect(page, "review-list");
    await files.getByRole("button", { name: "cart.ts" }).click();
    await expect(files).toBeHidden();
    await inspect(page, "review-outdated");
    await page.keyboard.press("]");
    await expect(diff.getByRole("article")).not.toBeInViewport();
    await page.keyboard.press("c");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("textbox", { name: "Comment" })).toBeFocused();
    await page.keyboard.type("Why?");
    await page.keyboard.press("Control+Enter");
    await expect(diff.getByRole("article", { name: "Comment on old line 2" })).toContainText("Why?");
    await app.button("Send 2 comments").click();
    await inspect(page, "review-send");
    await app.button("Send", app.dialog).click();
    await expect(diff.getByRole("article", { name: "Comment on old line 2" })).toContainText("Sent");
  });
});
