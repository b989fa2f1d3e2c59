import type { Agent } from "../api/types";

type Versions = Pick<Agent, "too_old" | "newer_than_tested" | "min_version" | "tested_version" | "hint">;

/** What a person should know about an installed CLI's version, if anything. */
export function versionNote({ too_old, newer_than_tested, min_version, tested_version, hint }: Versions): string {
  if (too_old) return hint || `Belay needs ${min_version} or later.`;
  return newer_than_tested ? `Newer than any that Belay was tested with (${tested_version}). It may well work.` : "";
}
