import { Plus, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { AgentField, ModelField } from "../blocks/AgentFields";
import type { useLaunch } from "../blocks/Launch";
import { Button, IconButton } from "../ui/Button";
import { MoreFields, NumberField, type Option, SelectField, TextField } from "../ui/fields";
import { Menu } from "../ui/Menu";
import {
  type CheckFields,
  type CheckKind,
  isPlanned,
  MAX_ARMS,
  MAX_CHECKS,
  type Plan,
  type Runner,
  type Tree,
  treeOf,
} from "./plan";

const KINDS: Record<CheckKind, { label: string; hint: string; placeholder: string }> = {
  command: {
    label: "A command succeeds",
    hint: "It must exit 0. It gets the answer on stdin, and each cell as $ITEM_COLUMN.",
    placeholder: "make test",
  },
  equals: { label: "The answer is", hint: "The answer must be this text.", placeholder: "{{expected}}" },
  contains: { label: "The answer contains", hint: "The answer must contain this text.", placeholder: "{{expected}}" },
  matches: { label: "The answer matches", hint: "The answer must match this pattern.", placeholder: "^\\d+$" },
  judge: {
    label: "A judge agrees",
    hint: "Another run reads the task, the answer and the patch, and grades them by this rubric.",
    placeholder: "The change is no larger than the task needs.",
  },
};

const TREES: Option<Tree>[] = [
  { value: "shared", label: "The directory itself" },
  { value: "copy", label: "A private copy" },
  { value: "worktree", label: "A git worktree" },
];

type Launch = ReturnType<typeof useLaunch>;

interface Props<T> {
  launch: Launch;
  value: T;
  onChange(change: Partial<T>): void;
}

/** The part of New batch that checks the work and compares agents. */
export function PlanFields({ launch, value: plan, onChange }: Props<Plan>) {
  const { checks, rivals } = plan;
  const { agent = "", model = "", permission_mode } = launch.settings;
  const tree = treeOf(plan, permission_mode);

  const checkKinds = () =>
    (Object.keys(KINDS) as CheckKind[]).map((kind) => ({
      label: KINDS[kind].label,
      run: () => onChange({ checks: [...checks, { kind, text: "", path: "", content: "", agent, model }] }),
    }));

  function addRival() {
    const taken = [agent, ...rivals.map((rival) => rival.agent)];
    const other = launch.agents?.find(({ name, available }) => available && !taken.includes(name));
    onChange({ rivals: [...rivals, { agent: other?.name ?? agent, model: "" }] });
  }

  return (
    <MoreFields label="Check and compare" filled={isPlanned(plan)}>
      <div class="plan stack">
        <Entries noun="check" from={1} entries={checks} onChange={(checks) => onChange({ checks })}>
          {(check, change, number) => <CheckEditor launch={launch} value={check} onChange={change} number={number} />}
        </Entries>
        <Entries noun="arm" from={2} entries={rivals} onChange={(rivals) => onChange({ rivals })}>
          {(rival, change, number) => (
            <>
              <span class="field-label">Arm {number} runs every item too</span>
              <RunnerFields launch={launch} value={rival} onChange={change} />
            </>
          )}
        </Entries>
        <div class="row wrap">
          <Menu
            label="Add a check"
            variant="outlined"
            compact
            icon={Plus}
            disabled={checks.length >= MAX_CHECKS}
            items={checkKinds}
          >
            Add a check
          </Menu>
          <Button compact icon={Plus} disabled={rivals.length + 1 >= MAX_ARMS} onClick={addRival}>
            Compare with another agent
          </Button>
        </div>
        <div class="fields">
          <SelectField label="Each run works in" options={TREES} value={tree} onChange={(tree) => onChange({ tree })} />
          <NumberField
            label="Repeats"
            placeholder="1"
            value={plan.repeats}
            onChange={(repeats) => onChange({ repeats })}
          />
        </div>
        {tree !== "shared" && (
          <TextField
            label="Set-up command"
            placeholder="The project's own"
            value={plan.setup}
            onChange={(setup) => onChange({ setup })}
          />
        )}
      </div>
    </MoreFields>
  );
}

interface EntriesProps<T> {
  noun: string;
  /** The number of the first. */
  from: number;
  entries: T[];
  onChange(entries: T[]): void;
  children(entry: T, change: (change: Partial<T>) => void, number: number): ComponentChildren;
}

/** A box of fields for each entry of a list, which can be removed. A new one gets the keyboard. */
function Entries<T>({ noun, from, entries, onChange, children }: EntriesProps<T>) {
  const last = useRef<HTMLFieldSetElement>(null);
  const count = useRef(entries.length);
  useLayoutEffect(() => {
    if (entries.length > count.current) last.current?.querySelector<HTMLElement>("textarea, select")?.focus();
    count.current = entries.length;
  }, [entries.length]);

  // Entries have no ids, so all are mounted anew when one goes. Otherwise the next would inherit its folds.
  return entries.map((entry, index) => (
    <fieldset
      key={`${index} of ${entries.length}`}
      ref={index === entries.length - 1 ? last : undefined}
      class="plan-entry stack"
      aria-label={`${noun} ${from + index}`}
    >
      {children(entry, (change) => onChange(entries.with(index, { ...entry, ...change })), from + index)}
      <IconButton
        compact
        icon={X}
        label={`Remove ${noun} ${from + index}`}
        onClick={() => onChange(entries.toSpliced(index, 1))}
      />
    </fieldset>
  ));
}

function CheckEditor({ number, ...props }: Props<CheckFields> & { number: number }) {
  const { value: check, onChange } = props;
  const { hint, placeholder } = KINDS[check.kind];
  return (
    <>
      <TextField
        label={`Check ${number}`}
        required
        rows={check.kind === "judge" ? 2 : 1}
        hint={hint}
        placeholder={placeholder}
        value={check.text}
        onChange={(text) => onChange({ text })}
      />
      {check.kind === "judge" && <RunnerFields {...props} />}
      {check.kind === "command" && (
        <MoreFields label="A file to write once the agent has gone" filled={Boolean(check.path || check.content)}>
          <div class="stack">
            <TextField label="Path" placeholder="check.py" value={check.path} onChange={(path) => onChange({ path })} />
            <TextField
              label="Content"
              rows={3}
              placeholder="{{test}}"
              hint="Each {{column}} is filled in from the row."
              value={check.content}
              onChange={(content) => onChange({ content })}
            />
          </div>
        </MoreFields>
      )}
    </>
  );
}

function RunnerFields({ launch: { agents, fields }, value, onChange }: Props<Runner>) {
  const chosen = agents?.find(({ name }) => name === value.agent);
  return (
    <div class="fields">
      <AgentField
        agents={agents}
        anywhere={fields.worker === "any"}
        value={value.agent}
        onChange={(agent) => onChange({ agent, model: "" })}
      />
      {chosen?.capabilities.model !== false && (
        <ModelField models={chosen?.models} value={value.model} onChange={(model) => onChange({ model })} />
      )}
    </div>
  );
}
