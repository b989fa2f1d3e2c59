import { readFileSync } from "node:fs";
import type { Locator, Page } from "@playwright/test";
import { type Server, TOKEN } from "./server";

/** The UI in one tab, as a person finds their way in it. */
export class App {
  readonly sidebar: Locator;
  readonly main: Locator;
  readonly dialog: Locator;
  readonly transcript: Locator;
  readonly composer: Locator;
  readonly inbox: Locator;
  readonly toasts: Locator;

  constructor(
    readonly page: Page,
    private readonly server: Server,
  ) {
    this.sidebar = page.getByRole("navigation");
    this.main = page.getByRole("main");
    this.dialog = page.getByRole("dialog");
    this.transcript = page.getByRole("log");
    this.composer = page.getByRole("textbox", { name: "Message", exact: true });
    this.inbox = page.getByRole("region", { name: "Needs you" });
    this.toasts = page.getByRole("region", { name: "Messages" });
  }

  /** Loads a route such as `/b/ID`, signed in. */
  async open(route = "/"): Promise<void> {
    const key = `belay:${new URL(this.server.url).pathname}:token`;
    await this.page.addInitScript(([name, token]) => localStorage.setItem(name, token), [
      key,
      JSON.stringify(TOKEN),
    ] as const);
    await this.page.goto(`${this.server.url}#${route}`);
    await this.main.waitFor();
  }

  button(name: string | RegExp, within: Locator = this.main): Locator {
    return within.getByRole("button", { name, exact: true });
  }

  pane(name: string): Locator {
    return this.main.getByRole("region", { name, exact: true });
  }

  async send(text: string, key = "Enter"): Promise<void> {
    await this.composer.fill(text);
    await this.composer.press(key);
    await this.page.waitForFunction(() => (document.activeElement as HTMLTextAreaElement).value === "");
  }

  async choose(menu: string | RegExp, item: string, within: Locator = this.main): Promise<void> {
    await this.button(menu, within).click();
    await this.page.getByRole("menu").getByText(item).first().click();
  }

  /** Presses twice on the spot where a control is, as a hand does, whatever has come there by the second time. */
  async clickTwice(control: Locator, apartMs = 150): Promise<void> {
    await control.hover();
    for (const clickCount of [1, apartMs < 500 ? 2 : 1]) {
      await this.page.mouse.down({ clickCount });
      await this.page.mouse.up({ clickCount });
      // The pause is the gesture itself.
      await this.page.waitForTimeout(apartMs);
    }
  }

  /** Chooses a menu item that downloads a file, and returns the file's text. */
  async download(menu: string, item: string): Promise<string> {
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.choose(menu, item)]);
    return readFileSync(await download.path(), "utf8");
  }

  /** The agent's answers that are in the page. */
  get answers(): Locator {
    return this.transcript.locator('[data-type="text"]');
  }
}
