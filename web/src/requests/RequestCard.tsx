import { ClipboardList, type LucideIcon, MessageCircleQuestion, ShieldQuestion } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import { api } from "../api/client";
import type { Answer, Block, BlockEvent } from "../api/types";
import { useAction, useOverflow } from "../lib/hooks";
import { remember } from "../state/blocks";
import { discardDrafts, type Form, useForm } from "../state/drafts";
import { shortPath } from "../state/server";
import { attempt } from "../state/toasts";
import { Code } from "../text/Code";
import { LongText } from "../text/LongText";
import { ToolInput } from "../transcript/ToolInput";
import { questionOf } from "../transcript/tools";
import { Button } from "../ui/Button";
import { Choice } from "../ui/fields";
import { planOf, type Question, questionsOf } from "./inputs";

/** What has been entered in a card: a reason, or the replies to questions. */
interface Typed {
  text: string;
  replies: Reply[];
}

interface CardProps {
  request: BlockEvent;
  block: Block;
  typed: Form<Typed>;
  answer(answer: Answer): void;
}

/** A block's open requests, each answerable in place. */
export function Requests({ block }: { block: Block }) {
  // What was typed for a request that has since been settled elsewhere has no more use.
  const prefix = `${block.id}/request/`;
  const oldestOpen = block.requests[0]?.seq ?? block.last_seq + 1;
  // biome-ignore lint/correctness/useExhaustiveDependencies: once is enough, and last_seq changes with every event.
  useEffect(
    () => discardDrafts((name) => name.startsWith(prefix) && Number(name.slice(prefix.length)) < oldestOpen),
    [prefix],
  );

  return (
    <>
      {block.requests.map((request) => (
        <RequestCard key={request.request_id} block={block} request={request} />
      ))}
    </>
  );
}

function RequestCard({ block, request }: { block: Block; request: BlockEvent }) {
  const { run } = useAction();
  const typed = useForm<Typed>(`${block.id}/request/${request.seq}`, { text: "", replies: [] });
  const answer = (body: Answer) =>
    run(() => attempt("answer", remember(api.answer(block.id, request.request_id ?? "", body)).then(typed.discard)));
  if (request.request_id?.startsWith("req_setup_")) return <SetupCard request={request} answer={answer} />;
  const Card = request.kind === "question" ? QuestionCard : ApprovalCard;
  return <Card request={request} block={block} typed={typed} answer={answer} />;
}

function Frame({
  icon: Icon,
  title,
  note,
  actions,
  children,
}: {
  icon: LucideIcon;
  title: string;
  /** Stays in view, between what is asked and the buttons. */
  note?: ComponentChildren;
  actions: ComponentChildren;
  children: ComponentChildren;
}) {
  const body = useRef<HTMLDivElement>(null);
  const clipped = useOverflow(body);
  const [whole, setWhole] = useState(false);
  return (
    // Enter in a field clicks the submit button.
    <form class="request" data-tone="amber" aria-label={title} onSubmit={(event) => event.preventDefault()}>
      <p class="row">
        <Icon class="toned" />
        <strong class="grow truncate">{title}</strong>
        {(clipped || whole) && (
          <button type="button" class="link small" aria-expanded={whole} onClick={() => setWhole(!whole)}>
            {whole ? "Show less" : "Show all"}
          </button>
        )}
      </p>
      <div ref={body} class="request-body" data-whole={whole} tabIndex={0}>
        {children}
      </div>
      {note}
      <div class="request-actions row wrap" tabIndex={-1}>
        {actions}
      </div>
    </form>
  );
}

function ApprovalCard({ request, block, typed, answer }: CardProps) {
  const message = typed.fields.text;
  const isPlan = request.kind === "plan";
  const note = isPlan ? "What should change?" : "Reason, if you deny";
  const rule = request.rule && (
    <p class="request-rule small muted truncate" title={request.rule}>
      “Always” covers: <code>{request.rule}</code>
    </p>
  );
  const hasProjectRules = block.kind === "session" && !block.parent_id;
  const actions = (
    <>
      <Button variant="primary" onClick={() => answer({ decision: "allow" })}>
        {isPlan ? "Approve plan" : "Allow"}
      </Button>
      {rule && (
        <Button title="For the rest of this block" onClick={() => answer({ decision: "allow_always" })}>
          Always allow
        </Button>
      )}
      {rule && hasProjectRules && (
        <Button
          title={`For every session of ${block.agent} in ${shortPath(block.cwd)}. Remove it under Preferences.`}
          onClick={() => answer({ decision: "allow_project" })}
        >
          Always allow in this project
        </Button>
      )}
      <Button type="submit" onClick={() => answer({ decision: "deny", message: message || undefined })}>
        {isPlan ? "Keep planning" : "Deny"}
      </Button>
      <input
        class="input request-note"
        aria-label={note}
        placeholder={note}
        value={message}
        onInput={(event) => typed.change({ text: event.currentTarget.value })}
      />
    </>
  );
  return isPlan ? (
    <Frame icon={ClipboardList} title="Approve this plan?" actions={actions}>
      <LongText as="markdown" text={planOf(request)} blob={request.blob} />
    </Frame>
  ) : (
    <Frame icon={ShieldQuestion} title={questionOf(request)} note={rule} actions={actions}>
      <ToolInput event={request} cwd={block.cwd} />
    </Frame>
  );
}

/** A repository's own commands, before they first run. */
function SetupCard({ request, answer }: Pick<CardProps, "request" | "answer">) {
  const { file } = request.input as { file: string };
  const actions = (
    <>
      <Button variant="primary" onClick={() => answer({ decision: "allow_project" })}>
        Approve and run
      </Button>
      <Button onClick={() => answer({ decision: "deny" })}>Go on without</Button>
    </>
  );
  const note = <p class="request-rule small muted">From {shortPath(file)}. You are asked again only if they change.</p>;
  return (
    <Frame icon={ShieldQuestion} title="Run this project's commands?" note={note} actions={actions}>
      <Code text={request.subject ?? ""} />
    </Frame>
  );
}

interface Reply {
  chosen: string[];
  typed: string;
}

function QuestionCard({ request, typed: form, answer }: CardProps) {
  const questions = questionsOf(request);
  const { replies } = form.fields;
  const replyTo = (index: number) => replies[index] ?? { chosen: [], typed: "" };
  const answers = questions.map(({ question }, index) => {
    const { chosen, typed } = replyTo(index);
    return [question, [...chosen, typed.trim()].filter(Boolean).join(", ")] as const;
  });

  const actions = (
    <>
      <Button
        type="submit"
        variant="primary"
        disabled={answers.some(([, text]) => !text)}
        onClick={() => answer({ decision: "allow", answers: Object.fromEntries(answers) })}
      >
        Answer
      </Button>
      <Button onClick={() => answer({ decision: "deny" })}>Skip</Button>
    </>
  );
  return (
    <Frame
      icon={MessageCircleQuestion}
      title={questions.length > 1 ? `The agent has ${questions.length} questions` : "The agent has a question"}
      actions={actions}
    >
      {questions.map((question, index) => (
        <QuestionField
          key={index}
          {...question}
          reply={replyTo(index)}
          onChange={(reply) => form.change({ replies: Object.assign([...replies], { [index]: reply }) })}
        />
      ))}
    </Frame>
  );
}

function QuestionField({
  question,
  multiple,
  options,
  reply,
  onChange,
}: Question & { reply: Reply; onChange(reply: Reply): void }) {
  const group = useId();
  const choose = (label: string, on: boolean) => {
    const others = reply.chosen.filter((chosen) => chosen !== label);
    onChange(multiple ? { ...reply, chosen: on ? [...others, label] : others } : { chosen: [label], typed: "" });
  };
  return (
    <fieldset class="question">
      <legend>{question}</legend>
      {options.map(({ label, description }) => (
        <Choice
          key={label}
          label={label}
          hint={description}
          group={multiple ? undefined : group}
          value={reply.chosen.includes(label)}
          onChange={(on) => choose(label, on)}
        />
      ))}
      <input
        class="input"
        aria-label="Your own answer"
        placeholder="Your own answer"
        value={reply.typed}
        onInput={(event) => onChange({ chosen: multiple ? reply.chosen : [], typed: event.currentTarget.value })}
      />
    </fieldset>
  );
}
