import { Circle, CircleCheck, Import, Info, Plus, RefreshCw } from "lucide-preact";
import { openNewBlock } from "../blocks/NewBlockDialog";
import { Logo } from "../shell/Logo";
import { navigate } from "../state/navigation";
import { agents, loadAgents } from "../state/server";
import { attempt } from "../state/toasts";
import { Button } from "../ui/Button";
import { Callout, Loading } from "../ui/feedback";
import { Section } from "../ui/Page";

export function FirstRun() {
  const found = agents.value;
  const onlyDemo = found?.every(({ available, driver }) => !available || driver === "demo");
  const lookAgain = (
    <Button compact variant="quiet" icon={RefreshCw} onClick={() => attempt("look for agents", loadAgents())}>
      Look again
    </Button>
  );
  return (
    <div class="first-run">
      <Logo />
      <div>
        <h2>Start your first agent</h2>
        <p class="muted">
          A block is one conversation with an agent, in one directory. Run as many as you like: this page shows which of
          them need you.
        </p>
      </div>
      <div class="row wrap">
        <Button variant="primary" icon={Plus} onClick={() => openNewBlock()}>
          Create a block
        </Button>
        <Button icon={Import} onClick={() => navigate({ page: "import" })}>
          Import from a terminal
        </Button>
      </div>
      <Section title="Agents on this machine" actions={lookAgain}>
        {onlyDemo && (
          <Callout tone="amber" icon={Info} title="No agent CLI was found">
            Install one, so that it is on the server's PATH. Until then you can try Belay with the demo agent, which is
            no model.
          </Callout>
        )}
        {!found && <Loading />}
        <ul class="card list" hidden={!found}>
          {found?.map(({ name, available, version, hint, default: isDefault }) => (
            <li key={name} class="list-row" data-tone={available ? "green" : "grey"}>
              {available ? <CircleCheck class="toned" /> : <Circle class="toned" />}
              <div class="grow">
                <strong>{name}</strong> {isDefault && <span class="small muted">default</span>}
                {!available && <p class="small muted plain-text">{hint}</p>}
              </div>
              <span class="small muted numeric">{available ? version || "Found" : "Not found"}</span>
            </li>
          ))}
        </ul>
      </Section>
    </div>
  );
}
