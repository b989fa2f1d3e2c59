import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test } from "./support/fixtures";
import { holdBack } from "./support/network";

test("a webhook is added, tested, shown with its deliveries and removed", async ({ server, app, page }) => {
  const received: string[] = [];
  const phone = createServer(async (request, response) => {
    received.push(`${request.headers["x-title"]}: ${await text(request)}`);
    response.writeHead(received.length === 1 ? 403 : 200).end();
  });
  await once(phone.listen(0, "127.0.0.1").unref(), "listening");
  const host = `127.0.0.1:${(phone.address() as AddressInfo).port}`;

  await server.start();
  await app.open("/notifications");
  await app.button("Add a webhook").click();
  await page.getByLabel("URL").fill("ntfy.test/topic");
  await app.button("Add", app.dialog).click();
  await expect(app.dialog.getByRole("alert")).toContainText("begins with https://");
  await page.getByLabel("URL").fill(`http://${host}/hidden-topic `);
  await app.button("Add", app.dialog).click();

  const rows = app.main.getByRole("listitem");
  await app.button("Send a test").click();
  await expect(rows.first()).toContainText(/403 Forbidden.*Not delivered/);
  await server.api("POST", "/runs?wait=true", { agent: "demo", prompt: "say hello", name: "Nightly" });
  await expect(rows.first()).toContainText(/Done: Nightly.*Delivered/);
  expect(received[1]).toMatch(/^Done: Nightly · demo in /);
  await expect(app.main).not.toContainText("hidden-topic");

  await app.button(`Remove ${host}`).click();
  await app.button("Remove", app.dialog).click();
  await expect(app.main).toContainText("Hear from your agents");

  // A secret is shown only once, so it comes even if its form was closed meanwhile.
  const letAdd = await holdBack(page, "**/webhooks", "POST");
  await app.button("Add a webhook").click();
  await page.getByLabel("Send to").selectOption("json");
  await page.getByLabel("URL").fill(`http://${host}/signed`);
  await app.button("Add", app.dialog).click();
  await page.keyboard.press("Escape");
  letAdd();
  await expect(app.dialog).toContainText("whsec_");
});
