import type { Block } from "../src/api/types";
import { expect, test } from "./support/fixtures";
import { holdBack } from "./support/network";

test("subagents are summed up in one line, which opens their tree", async ({ belay, app, page }) => {
  const lead = await belay.newBlock("Lead", { subagents: true });
  const tasks = [
    ...["ada", "bo", "cy"].map((name) => ({ name, prompt: `say ${name} is at work\nhang` })),
    { name: "middle", prompt: "delegate run echo deep", max_subagents_allowed: 1 },
    { name: "quick", prompt: "say quick is done" },
  ];
  await belay.api("POST", `/blocks/${lead}/subagents`, { tasks });
  await app.open(`/b/${lead}`);

  const strip = app.button(/^Subagents/);
  await expect(strip).toContainText(/Needs you.*ada\d+s.*bo\d+s\+11 waiting, 1 idle/);
  await expect(page.getByRole("group", { name: "Composer" })).toContainText("with subagents");
  await strip.click();
  const tree = app.pane("Subagents");
  await expect(tree).toContainText(/Running · 4ada.*bo.*cy.*under middle.*Waiting · 1middle.*Finished · 1quick/);

  await app.button(/under middle/, tree).click();
  await app.button("Allow").click();
  await expect(tree).toContainText("Finished · 3");

  await app.button(/^quick/, tree).click();
  await expect(app.answers).toHaveText(["quick is done"]);
  const message = page.getByLabel("Message to subagents");
  const letSend = await holdBack(page, "**/broadcast", "POST");
  await page.keyboard.type("say once");
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("say more\nsay and again\n");
  letSend();
  await expect(app.answers).toHaveText(["quick is done", "once", "more", "and again"]);

  const targets = {
    "The whole tree": "all_nested",
    "The youngest": "youngest",
    "Direct subagents": "all",
    "By name…": "names",
  };
  for (const [label, target] of Object.entries(targets)) {
    await page.getByLabel("To", { exact: true }).selectOption(label);
    if (target === "names") await page.getByLabel("Names").fill("ada, quick,");
    await message.fill("say hello");
    const [reply] = await Promise.all([page.waitForResponse("**/broadcast"), app.button("Send").click()]);
    expect(reply.request().postDataJSON()).toMatchObject({ target });
    await expect(message).toHaveValue("");
  }
  await expect(app.toasts).toContainText("Sent to 2 subagents");

  await page.getByLabel("Names").fill("nobody");
  await message.fill("say for one alone");
  await message.press("Enter");
  await expect(app.toasts).toContainText('no subagent called "nobody"');
  await expect(message).toHaveValue("say for one alone");

  await holdBack(page, "**/broadcast", "POST");
  await page.keyboard.type("\nsecond\nthird");
  await page.reload();
  await expect(message).toHaveValue("say for one alone\nsecond\nthird");

  await app.button(/^ada/, tree).click();
  const to = page.getByLabel("To", { exact: true }).locator("option:checked");
  await expect(to).toHaveText("ada");
  const { blocks } = await belay.api<{ blocks: Block[] }>("GET", `/blocks/${lead}/tree`);
  await belay.api("DELETE", `/blocks/${blocks.find(({ name }) => name === "ada")?.id}`);
  await expect(to).toHaveText("Choose…");
  await expect(app.button("Send")).toBeDisabled();
});

test("at most eight opened transcripts are kept, and closing the view releases them", async ({ belay, app, page }) => {
  const lead = await belay.newBlock("Lead", { agent: "claude", subagents: true });
  const tasks = Array.from({ length: 10 }, (_, index) => ({ name: `sub${index}`, prompt: `say I am ${index}` }));
  await belay.api("POST", `/blocks/${lead}/subagents`, { tasks });
  await belay.api("GET", `/blocks/${lead}?wait=done`);

  const subscribed = new Set<string>();
  page.on("websocket", (socket) =>
    socket.on("framesent", ({ payload }) => {
      const { type, block_id } = JSON.parse(String(payload));
      if (type === "subscribe") subscribed.add(block_id);
      else subscribed.delete(block_id);
    }),
  );
  await app.open(`/b/${lead}:subagents`);
  for (const [index, { name }] of tasks.entries()) {
    await app.button(new RegExp(`^${name}`)).click();
    await expect(app.answers).toHaveText(`I am ${index}`);
  }
  await expect.poll(() => subscribed.size).toBe(8);
  await app.button("Conversation").click();
  await expect.poll(() => [...subscribed]).toEqual([lead]);
});
