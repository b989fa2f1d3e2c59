import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import type { Batch, NewBlock } from "../../src/api/types";
import { call, request, result, text, thinking, tool } from "./frames";
import { programs } from "./programs";
import type { Sandbox } from "./sandbox";
import type { Server } from "./server";

const RETRY_BEFORE = `func (c *Client) deliver(ctx context.Context, hook Hook) error {
	for range maxAttempts {
		if err := c.post(ctx, hook); err == nil {
			return nil
		}
		time.Sleep(time.Second)
	}
	return ErrGaveUp
}
`;
const RETRY_AFTER = RETRY_BEFORE.replace("for range", "for attempt := range").replace(
  "time.Sleep(time.Second)",
  "if err := sleep(ctx, backoff(attempt)); err != nil {\n\t\t\treturn err\n\t\t}",
);

const RETRY_ANSWER = `Every sender slept for exactly one second, so they all came back together. They now back off with jitter:

\`\`\`go
func backoff(attempt int) time.Duration {
	limit := min(time.Second<<attempt, time.Minute)
	return rand.N(limit) // full jitter
}
\`\`\`

- \`deliver\` returns as soon as its context is cancelled.
- A new test checks that **200 senders** spread out.`;

/** Starts a server and fills it with a working day: blocks in many states, in two projects. Returns some of their ids. */
export async function showcase(sandbox: Sandbox, belay: Server) {
  sandbox.install("claude", programs.scripted);
  await belay.start("--cluster-listen", "127.0.0.1:0");
  const api = sandbox.repository(join(sandbox.home, "code/payments-api"), {
    "webhook/retry.go": RETRY_BEFORE,
    "NOTES.md": "Retry once a second.\n",
  });
  const web = sandbox.repository(join(sandbox.home, "code/storefront"), { "README.md": "The shop.\n" });

  /** Starts a turn in which the scripted CLI prints these frames, whatever the prompt says. */
  async function play(name: string, cwd: string, prompt: string, frames: string[], fields?: NewBlock) {
    const id = await belay.newBlock(name, { agent: "claude", cwd, ...fields });
    sandbox.write(join(sandbox.home, "scripted-start"), ["init", ...frames, "hang"].join("\n"));
    await belay.send(id, prompt);
    await expect.poll(async () => (await belay.block(id)).last_seq).toBeGreaterThan(1);
    return id;
  }

  await play("Update the API reference", api, "Bring the reference up to date.", [
    text("The reference now covers refunds and disputes."),
    result("The reference now covers refunds and disputes.", 0.31, { model: "claude-haiku-4-5" }),
  ]);
  await play("Upgrade to React 19", web, "Upgrade React.", [
    tool("Read", { file_path: `${web}/package.json` }, "{}"),
    result("API Error: 529 The model is overloaded. Try again in a moment.", 0.12, { error: true }),
  ]);
  await play("Fix the flaky checkout test", web, "Find out why checkout.spec.ts fails one run in ten.", [
    text("I will run it in a loop to catch a failure."),
    call("loop", "Bash", { command: "npx playwright test checkout --repeat-each 50" }),
  ]);
  const question = await play("Dark mode for the cart", web, "Add a dark theme to the cart.", [
    request("AskUserQuestion", {
      questions: [
        {
          question: "Where should the choice of theme be kept?",
          options: [
            { label: "In the account", description: "Follows the customer across devices" },
            { label: "In the browser", description: "Works without signing in" },
          ],
        },
      ],
    }),
  ]);
  const approval = await play(
    "Index the ledger table",
    api,
    "Statements take 4 s to load for large merchants. Find out why and fix it.",
    [
      thinking("The statement query filters by merchant and sorts by date."),
      tool("Grep", { pattern: "FROM ledger_entries" }, "ledger/statement.go:41"),
      tool("Bash", { command: "psql -f explain_statement.sql" }, "Seq Scan on ledger_entries (rows=8120455)"),
      text(
        "The query scans all **8.1 million** rows of `ledger_entries`. An index on the merchant and the date removes both the scan and the sort.",
        46_000,
      ),
      tool(
        "Write",
        {
          file_path: `${api}/migrations/0042_ledger_index.sql`,
          content: "CREATE INDEX CONCURRENTLY ledger_by_merchant\n  ON ledger_entries (merchant_id, posted_at DESC);\n",
        },
        "Written",
      ),
      request("Bash", {
        command: "make migrate ENV=development",
        description: "Apply the migration to the local database",
      }),
    ],
  );
  const finished = await play(
    "Back off webhook retries",
    api,
    "Webhook retries hit merchants all at once after an outage. Spread them out.",
    [
      thinking("A fixed sleep would keep the senders in step."),
      tool("Read", { file_path: `${api}/webhook/retry.go` }, RETRY_BEFORE),
      tool(
        "Edit",
        { file_path: `${api}/webhook/retry.go`, old_string: RETRY_BEFORE, new_string: RETRY_AFTER },
        "Edited",
      ),
      tool("Bash", { command: "go test ./webhook/..." }, "ok  \tpayments/webhook\t0.412s"),
      text(RETRY_ANSWER, 62_000),
      result(RETRY_ANSWER, 0.84),
    ],
  );
  rmSync(join(sandbox.home, "scripted-start"));
  sandbox.write(join(api, "webhook/retry.go"), RETRY_AFTER);
  sandbox.write(join(api, "webhook/retry_test.go"), "package webhook\n\nfunc TestSendersSpreadOut(t *testing.T) {}\n");
  rmSync(join(api, "NOTES.md"));

  const lead = await belay.newBlock("Audit the dependencies", { cwd: web, subagents: true });
  await belay.ask(lead, "say I have split the audit by package.");
  const tasks = [
    { name: "licences", prompt: "say Reading the licence files.\nhang" },
    { name: "advisories", prompt: "delegate hang", max_subagents_allowed: 1 },
    { name: "unused", prompt: "say Three packages are never imported." },
  ];
  await belay.api("POST", `/blocks/${lead}/subagents`, { tasks });
  await expect.poll(() => belay.events(lead, "result")).toHaveLength(3);
  await belay.ask(lead, "say Two of three checks are still running.");
  await belay.api("PATCH", `/blocks/${await belay.newBlock("Spike: a faster image pipeline", { cwd: web })}`, {
    archived: true,
  });
  const { join: invitation } = await belay.api<{ join: string }>("POST", "/workers", { name: "build-1" });
  await sandbox.start(programs.belay, ["worker", "--join", invitation, "--data-dir", sandbox.mkdir("worker")], /./);

  sandbox.conversation(api, "Why do refunds round the wrong way?");

  const items = ["say Refund requested", "say Duplicate charge", "fail", "say Card declined"].map((prompt, index) => ({
    key: `ticket-${index + 101}`,
    prompt,
  }));
  const batch = await belay.api<Batch>("POST", "/batches?wait=done", {
    name: "tickets.csv",
    defaults: { agent: "demo", cwd: api },
    items,
  });
  return { approval, finished, question, lead, batch: batch.id };
}
