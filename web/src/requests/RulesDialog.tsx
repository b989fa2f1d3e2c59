import { ShieldCheck } from "lucide-preact";
import { api } from "../api/client";
import type { Rule } from "../api/types";
import { useAction, useResource } from "../lib/hooks";
import { shortPath } from "../state/server";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Ago, Empty, Loaded, Problem } from "../ui/feedback";
import { Section } from "../ui/Page";

const placeOf = ({ project, worker }: Rule) => (worker ? `${project} on ${worker}` : shortPath(project));

/** What has been allowed for good in each project. */
export function RulesDialog() {
  const listed = useResource(api.rules, []);
  const { error, run } = useAction();
  const remove = ({ id }: Rule) => run(() => api.removeRule(id).finally(listed.reload));
  return (
    <Dialog title="Always allowed">
      {error && <Problem>{error}</Problem>}
      <Loaded resource={listed}>
        {({ rules }) =>
          rules.length > 0 ? (
            <RuleList rules={rules} onRemove={remove} />
          ) : (
            <Empty icon={ShieldCheck} title="No rules">
              “Always allow in this project”, on a request, makes one.
            </Empty>
          )
        }
      </Loaded>
    </Dialog>
  );
}

function RuleList({ rules, onRemove }: { rules: Rule[]; onRemove(rule: Rule): void }) {
  const places = [...new Set(rules.map(placeOf))].sort();
  return (
    <>
      <p class="muted">An agent's sessions in the project do these without asking. Runs and subagents do not.</p>
      {places.map((place) => (
        <Section key={place} title={place}>
          <ul class="card list">
            {rules
              .filter((rule) => placeOf(rule) === place)
              .map((rule) => (
                <li key={rule.id} class="list-row">
                  <div class="grow">
                    <code class="plain-text">{rule.rule}</code>
                    <p class="small muted">
                      {rule.agent || "Every worktree"} · <Ago time={rule.created_at} />
                    </p>
                  </div>
                  <Button compact onClick={() => onRemove(rule)}>
                    Remove
                  </Button>
                </li>
              ))}
          </ul>
        </Section>
      ))}
    </>
  );
}
