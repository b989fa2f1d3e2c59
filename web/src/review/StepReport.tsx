import { CircleAlert, CircleCheck, ExternalLink, LoaderCircle } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { withoutColours } from "../lib/wording";
import { attempt } from "../state/toasts";
import { Button } from "../ui/Button";
import { Callout } from "../ui/feedback";
import { reviewApi } from "./api";
import { type Step, setStep } from "./gitActions";

const DOING = { commit: "Committing", update: "Updating", merge: "Merging", push: "Pushing", abort: "Aborting" };

/** Says how a git action is going, or why it failed, with what its hooks have printed. */
export function StepReport({ blockId, step }: { blockId: string; step: Step & { output?: string } }) {
  const { kind, running, output, error = "", pushed } = step;
  const dismiss = (
    <Button compact onClick={() => setStep(blockId, undefined)}>
      Dismiss
    </Button>
  );
  if (running) {
    const cancel = (
      <Button compact onClick={() => attempt("cancel it", reviewApi.cancel(blockId))}>
        Cancel
      </Button>
    );
    return (
      <>
        <Callout tone="blue" role="status" icon={LoaderCircle} title={`${DOING[kind]}…`} actions={cancel} />
        {output && <Output text={output} />}
      </>
    );
  }
  if (pushed) {
    const link = /^https?:\/\//.test(pushed.url) && (
      <a class="button compact primary" href={pushed.url} title={pushed.url} target="_blank" rel="noreferrer">
        <ExternalLink />
        Open a pull request
      </a>
    );
    const title = `Pushed ${pushed.branch} to ${pushed.remote}`;
    return (
      <Callout
        tone="green"
        role="status"
        icon={CircleCheck}
        title={title}
        actions={
          <>
            {link}
            {dismiss}
          </>
        }
      />
    );
  }
  // The server's own words come first, and then what was printed.
  const [reason, ...printed] = error.split("\n");
  return (
    <>
      <Callout tone="red" role="status" icon={CircleAlert} title={`Could not ${kind}`} actions={dismiss}>
        {reason}
      </Callout>
      {printed.length > 0 && <Output text={printed.join("\n")} />}
    </>
  );
}

/** It stays at its end, unless the reader has scrolled up. */
function Output({ text }: { text: string }) {
  const element = useRef<HTMLElement>(null);
  const box = element.current;
  const following = !box || box.scrollHeight - box.scrollTop - box.clientHeight < 4;
  useLayoutEffect(() => {
    if (following) element.current?.scrollTo(0, element.current.scrollHeight);
  });
  return (
    <section ref={element} class="git-output" aria-label="Output" tabIndex={0}>
      <pre class="plain-text">{withoutColours(text)}</pre>
    </section>
  );
}
