import type { Verdict } from "../api/types";
import type { BlockStatus } from "../blocks/status";

export function verdictStatus(verdict: Verdict | undefined): BlockStatus {
  if (!verdict) return { name: "cancelled", label: "Not graded", tone: "grey" };
  return verdict === "pass"
    ? { name: "ok", label: "Passed", tone: "green" }
    : { name: "error", label: "Not passed", tone: "red" };
}
