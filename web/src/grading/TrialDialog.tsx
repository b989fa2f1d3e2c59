import { MessageSquare } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { Block, CheckResult, GridTrial } from "../api/types";
import { StatusMark } from "../blocks/StatusMark";
import { isBusy, statusOf } from "../blocks/status";
import { asText, formatSpend } from "../lib/format";
import { useResource } from "../lib/hooks";
import { plainly, withoutColours } from "../lib/wording";
import { closeDialog } from "../state/overlay";
import { blockHref } from "../state/routes";
import { Code } from "../text/Code";
import { Dialog } from "../ui/Dialog";
import { Loaded } from "../ui/feedback";
import { Segmented } from "../ui/fields";
import { Section } from "../ui/Page";
import { Patch } from "./Patch";
import { verdictStatus } from "./verdict";

const SHOWN_CHARACTERS = 4000;
const MARKS = { pass: "✓", fail: "✗" };

/** How one item did in one arm. Of several trials, it opens at the first that did not pass. */
export function TrialDialog({ title, trials }: { title: string; trials: GridTrial[] }) {
  const [trial, setTrial] = useState(trials.find(({ verdict }) => verdict !== "pass") ?? trials[0]);
  const options = trials.map((value) => ({
    value,
    label: `${value.repeat} ${value.verdict ? MARKS[value.verdict] : "–"}`,
  }));
  return (
    <Dialog title={title} wide>
      {trials.length > 1 && (
        <div class="row repeats">
          <span class="field-label">Repeat</span>
          <Segmented label="Repeat" value={trial} options={options} onChange={setTrial} />
        </div>
      )}
      {trial?.block_id ? (
        <Trial key={trial.block_id} id={trial.block_id} />
      ) : (
        <p class="muted">Its run has been deleted, and only the verdict is kept.</p>
      )}
    </Dialog>
  );
}

function Trial({ id }: { id: string }) {
  return <Loaded resource={useResource(() => api.block(id), [id])}>{(run) => <Findings run={run} />}</Loaded>;
}

function Findings({ run }: { run: Block }) {
  const { error, checks, output, text = "", data, verdict, judge_usage } = run.result ?? {};
  const answer = output == null ? text : asText(output);
  const judges = formatSpend(judge_usage);
  const facts = [run.agent, run.answered_by || run.model, formatSpend(run.usage.own), judges && `${judges} on judges`];
  return (
    <>
      <div class="row wrap">
        <StatusMark status={isBusy(run) ? statusOf(run) : verdictStatus(verdict)} />
        <span class="grow truncate muted">{[...new Set(facts)].filter(Boolean).join(" · ")}</span>
        <a class="button compact" href={blockHref(run.id)} onClick={closeDialog}>
          <MessageSquare />
          Transcript
        </a>
      </div>
      {error && <p class="plain-text">No check ran. {plainly(error.message)}</p>}
      {checks && (
        <Section title="Checks">
          {checks.map((check, index) => (
            <CheckOutput key={index} check={check} />
          ))}
        </Section>
      )}
      {answer && (
        <Section title="Answer" note={answer.length > SHOWN_CHARACTERS && "The transcript has the rest"}>
          <p class="printed plain-text" tabIndex={0}>
            {answer.slice(0, SHOWN_CHARACTERS)}
          </p>
        </Section>
      )}
      <Patch runId={run.id} />
      {data != null && (
        <details class="more-fields">
          <summary>The item's data</summary>
          <Code text={asText(data)} language="json" />
        </details>
      )}
    </>
  );
}

function CheckOutput({ check: { name, passed, output } }: { check: CheckResult }) {
  const verdict = passed ? "pass" : "fail";
  return (
    <div class="check-output">
      <div class="row">
        <StatusMark status={verdictStatus(passed === null ? null : verdict)} terse />
        <span class="truncate">{/^\d+$/.test(name) ? `Check ${name}` : name}</span>
      </div>
      {output && <Code text={withoutColours(output)} />}
    </div>
  );
}
