import { execFileSync } from "node:child_process";
import { join } from "node:path";

const root = join(import.meta.dirname, "../../..");
const built = join(root, "web/.cache");

export const programs = {
  belay: process.env.BELAY_BIN ?? join(built, "server"),
  /** Stands in for Claude Code, and takes each message as a script. See internal/testkit/scripted. */
  scripted: join(built, "scripted"),
  mockModel: join(built, "serve"),
  claude: join(root, ".tools/bin/claude"),
  codex: join(root, ".tools/bin/codex"),
  node: join(root, ".tools/bin/node"),
};

export default function build(): void {
  const packages = ["./internal/testkit/scripted", "./internal/testkit/mockmodel/serve"];
  if (!process.env.BELAY_BIN) packages.push("./cmd/server");
  execFileSync("go", ["build", "-buildvcs=false", "-o", `${built}/`, ...packages], { cwd: root, stdio: "inherit" });
}
