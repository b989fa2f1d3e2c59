import { AxeBuilder } from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";

export const SCREENS = {
  desktop: { width: 1440, height: 900 },
  phone: { width: 390, height: 844 },
};

/**
 * Checks what is on the screen with axe, and that nothing sticks out sideways.
 * With SCREENSHOTS set to a directory, it also saves a picture in each theme.
 */
export async function inspect(page: Page, name: string): Promise<void> {
  await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
  await expect(page.getByRole("alert")).toHaveCount(0);
  const screen = page.viewportSize()?.width === SCREENS.phone.width ? "phone" : "desktop";
  // Each page is checked in both themes, one on each screen.
  const themes = screen === "phone" ? (["light", "dark"] as const) : (["dark", "light"] as const);
  for (const colorScheme of themes) {
    await page.emulateMedia({ colorScheme });
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${screen}-${colorScheme}.png` });
  }

  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ resultTypes: ["violations"] })
    .analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect
    .soft(
      serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
      name,
    )
    .toEqual([]);
  const overflowing = await page
    .locator("html, .page, .pane, .bar, .composer, dialog")
    .evaluateAll((all) =>
      all.filter((element) => element.scrollWidth > element.clientWidth + 1).map((element) => element.className),
    );
  expect.soft(overflowing, name).toEqual([]);
}
