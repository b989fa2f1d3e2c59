import { stored } from "../lib/storage";

export type Theme = "system" | "light" | "dark";

export const theme = stored<Theme>("theme", "system");
/** Whether transcripts show stderr and raw lines. */
export const verbose = stored("verbose", false);
export const notificationsWanted = stored("notifications", false);

export function toggleVerbose(): void {
  verbose.value = !verbose.value;
}
