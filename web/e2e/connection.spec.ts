import { once } from "node:events";
import { createServer, request } from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";
import type { Route } from "@playwright/test";
import { expect, test } from "./support/fixtures";
import { TOKEN } from "./support/server";

/** A reverse proxy on loopback that strips a prefix, and whose links can be cut. */
async function startProxy(target: string, prefix: string) {
  const port = Number(new URL(target).port);
  const links = new Set<Socket>();
  let up = true;

  const proxy = createServer((incoming, reply) => {
    if (!incoming.url?.startsWith(prefix)) return void reply.writeHead(404).end();
    const options = {
      host: "127.0.0.1",
      port,
      method: incoming.method,
      headers: incoming.headers,
      path: incoming.url.slice(prefix.length),
    };
    const outgoing = request(options, (answer) =>
      answer.pipe(reply.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    incoming.pipe(outgoing.on("error", () => reply.destroy()));
  });
  proxy.on("upgrade", (incoming, client) => {
    const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    const upstream = connect(port, "127.0.0.1").on("error", () => client.destroy());
    upstream.write(`GET ${incoming.url?.slice(prefix.length)} HTTP/1.1\r\n${headers.join("")}\r\n`);
    client
      .on("error", () => undefined)
      .on("close", () => upstream.destroy())
      .pipe(upstream)
      .pipe(client);
  });
  proxy.on("connection", (link) => (up ? links.add(link) : link.destroy()));
  await once(proxy.listen(0, "127.0.0.1"), "listening");

  function setUp(now: boolean) {
    up = now;
    if (!up) for (const link of links) link.destroy();
  }
  return {
    url: `http://belay.test:${(proxy.address() as AddressInfo).port}${prefix}/`,
    setUp,
    close() {
      setUp(false);
      proxy.close();
    },
  };
}

test("a lost connection is shown, and heals with no gap, duplicate or lost draft", async ({
  sandbox,
  server,
  app,
  page,
}) => {
  await server.start("--allow-host", "belay.test");
  const proxy = await startProxy(server.url, "");
  try {
    const [id, doomed] = [await server.newBlock("Steady"), await server.newBlock("Doomed")];
    await page.goto(`${proxy.url}#token=${TOKEN}`);
    await app.sidebar.getByRole("link", { name: "Steady" }).click();
    await app.send(`say one\nwait ${sandbox.work}/gate\nsay two\nsay three`);
    await expect(app.answers).toHaveText(["one"]);

    proxy.setUp(false);
    await expect(page.getByRole("alert")).toContainText("Connection lost");
    await app.composer.fill("say four");
    await app.composer.press("Enter");
    await expect(app.toasts).toContainText("Could not send the messageThe server cannot be reached.");
    sandbox.write(`${sandbox.work}/gate`, "");
    await server.waitFor(id, "idle");
    await server.api("DELETE", `/blocks/${doomed}`);

    proxy.setUp(true);
    await expect(page.getByRole("alert")).toBeHidden();
    await expect(app.answers).toHaveText(["one", "two", "three"]);
    await expect(app.sidebar).not.toContainText("Doomed");
    await expect(app.composer).toHaveValue("say four");
    await app.composer.press("Enter");
    await expect(app.answers).toHaveText(["one", "two", "three", "four"]);
  } finally {
    proxy.close();
  }
});

test("a message whose reply was lost is not delivered twice", async ({ belay, app, page }) => {
  const id = await belay.newBlock("Once");
  await app.open(`/b/${id}`);
  await page.route("**/messages", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await app.composer.fill("say once");
  await app.composer.press("Enter");
  await expect(app.toasts).toContainText("Could not send");

  await page.reload();
  await app.composer.press("Enter");
  await expect(app.composer).toHaveValue("");
  await app.send("say once");
  await expect(app.answers).toHaveText(["once", "once"]);
  expect((await belay.api<{ messages: unknown[] }>("GET", `/blocks/${id}/messages`)).messages).toHaveLength(2);
});

test("a draft goes once it is sent, though its pane was left in the meantime", async ({ belay, app, page }) => {
  await app.open(`/b/${await belay.newBlock("Slow")}`);
  const held = new Promise<Route>((resolve) => void page.route("**/messages", resolve));
  await app.composer.fill("say slowly");
  await app.composer.press("Enter");
  await app.button("Changes").click();
  await app.button("Conversation").click();
  await expect(app.composer).toHaveValue("say slowly");

  await (await held).continue();
  await expect(app.answers).toHaveText(["slowly"]);
  await expect(app.composer).toHaveValue("");
});

for (const stripped of [true, false]) {
  const how = stripped ? "behind a proxy that strips /x/y" : "with the base path /x/y";
  test(`everything works on plain HTTP, ${how}`, async ({ server, app, page }) => {
    await server.start("--allow-host", "belay.test", ...(stripped ? [] : ["--base-path", "/x/y"]));
    const proxy = await startProxy(server.url, stripped ? "/x/y" : "");
    const base = stripped ? proxy.url : `${proxy.url}x/y/`;
    try {
      const id = await server.newBlock("Far away");
      await page.goto(`${base}#/b/${id}`);
      await page.getByLabel("Token").fill(TOKEN);
      await app.button("Sign in").click();
      expect(await page.evaluate(() => [typeof crypto.randomUUID, typeof navigator.clipboard])).toEqual([
        "undefined",
        "undefined",
      ]);

      await app.send("say Copy me.");
      await app.button("Copy the answer").click();
      await app.composer.press("Control+v");
      await expect(app.composer).toHaveValue("Copy me.");
      expect(await app.download("Actions", "Export as Markdown")).toContain("Copy me.");

      await page.goto(`${base}#/batches`);
      await page.reload();
      await expect(page.getByText("No batches yet")).toBeVisible();
    } finally {
      proxy.close();
    }
  });
}

test("a token that stops working leads back to the sign-in, and keeps the draft", async ({
  sandbox,
  belay,
  app,
  page,
}) => {
  const id = await belay.newBlock("Kept");
  await app.open(`/b/${id}`);
  await app.composer.fill("half a thought");
  await belay.kill9();
  sandbox.env.BELAY_TOKEN = "another-made-up-token";
  await belay.start();

  await page.getByLabel("Token").fill(sandbox.env.BELAY_TOKEN);
  await app.button("Sign in").click();
  await expect(app.composer).toHaveValue("half a thought");
});

test("a link that falls silent is given up and made again", async ({ belay, app, page }) => {
  let links = 0;
  await page.clock.install();
  await page.routeWebSocket(/\/ws\b/, (link) => {
    if (++links > 1) link.connectToServer();
  });
  await app.open();
  await expect(page.getByText("Start your first agent")).toBeVisible();
  await belay.newBlock("Unheard of");

  await page.clock.runFor(61_000);
  await expect(app.sidebar).toContainText("Unheard of");
  expect(links).toBe(2);
});
