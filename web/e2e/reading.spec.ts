import { expect, test } from "./support/fixtures";
import { result, text, tool } from "./support/frames";

test("colour codes are dropped, tasks have boxes, and errors are sentences", async ({ belay, app }) => {
  const id = await belay.newBlock("Plain", { agent: "claude", max_cost_usd: 1 });
  const refusal = JSON.stringify({ type: "error", error: { type: "invalid_request_error", message: "No such tool." } });
  await belay.ask(
    id,
    tool("Bash", { command: "npm test" }, "\x1b[32m✓\x1b[0m 3 \x1b[1mpassed\x1b[22m"),
    text("- [x] Write it\n- [ ] Ship **it**\n- [link](https://example.com) only"),
    result(`API Error: 400 ${refusal}`, 2, { error: true }),
    "no-result",
  );
  await belay.ask(id, "say over the cap");
  await app.open(`/b/${id}`);

  await expect(app.transcript.locator(".callout")).toHaveText([/failed[^{]*No such tool\.$/, /its cost cap is \$1/]);
  await expect(app.answers.getByRole("listitem")).toHaveText(["Write it", "Ship it", "link only"]);
  await expect(app.answers.getByRole("checkbox")).toHaveCount(2);
  await expect(app.answers.getByRole("checkbox", { checked: true })).toHaveCount(1);
  await app.button(/^Run/).click();
  await expect(app.transcript.locator(".tool-output")).toHaveText("✓ 3 passed");
});

test("a text file makes a batch, and what is wrong is said beside its field", async ({ sandbox, belay, app, page }) => {
  await page.setViewportSize({ width: 1200, height: 800 });
  await app.open("/batches");
  await app.button("New batch").click();
  await page
    .getByLabel("File")
    .setInputFiles(sandbox.write(`${sandbox.work}/list.txt`, "say one, two\r\n\r\nsay three\r\n"));
  await expect(app.dialog).toContainText("2 items");

  for (const [label, wrong, problem, right] of [
    ["Directory", "/nowhere", "/nowhere does not exist", "~/project"],
    ["Timeout for each", "soon", /^must be a positive duration/, "1m"],
  ] as const) {
    await page.getByLabel(label).fill(wrong);
    await page.keyboard.press("Enter");
    const alert = app.dialog.locator(".field", { has: page.getByLabel(label) }).getByRole("alert");
    await expect(alert).toHaveText(problem);
    await expect(alert).toBeInViewport();
    await page.getByLabel(label).fill(right);
  }
  await page.keyboard.press("Enter");
  await expect(app.main.locator("tbody td:nth-child(4)")).toHaveText(["one, two", "three"]);
  expect(await belay.api("GET", "/batches")).toMatchObject({ batches: [{ name: "list.txt" }] });
});
