import { Circle, CircleAlert, CircleCheck, Import, Info, Plus, RefreshCw } from "lucide-preact";
import type { Agent } from "../api/types";
import { openNewBlock } from "../blocks/NewBlockDialog";
import { Logo } from "../shell/Logo";
import { navigate } from "../state/navigation";
import { agents, loadAgents } from "../state/server";
import { attempt } from "../state/toasts";
import { Button } from "../ui/Button";
import { Callout, Loading } from "../ui/feedback";
import { Section } from "../ui/Page";
import { versionNote } from "./versions";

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
          {found?.map((agent) => (
            <AgentRow key={agent.name} agent={agent} />
          ))}
        </ul>
      </Section>
    </div>
  );
}

function AgentRow({ agent }: { agent: Agent }) {
  const { name, available, too_old: tooOld, version, hint } = agent;
  const Icon = tooOld ? CircleAlert : available ? CircleCheck : Circle;
  const note = available ? versionNote(agent) : hint;
  return (
    <li class="list-row" data-tone={tooOld ? "red" : available ? "green" : "grey"}>
      <Icon class="toned" />
      <div class="grow">
        <strong>{name}</strong> {agent.default && <span class="small muted">default</span>}
        {note && <p class="small muted plain-text">{note}</p>}
      </div>
      {tooOld && <span class="tag">Too old</span>}
      <span class="small muted numeric">{available ? version || "Found" : "Not found"}</span>
    </li>
  );
}
