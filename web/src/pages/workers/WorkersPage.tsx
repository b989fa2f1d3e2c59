import { Cloud, CloudOff, Ellipsis, KeyRound, Pause, Play, Plus, Server, Trash2 } from "lucide-preact";
import { api } from "../../api/client";
import type { Worker } from "../../api/types";
import { nameOf } from "../../blocks/status";
import { formatList, plural } from "../../lib/format";
import { usePolling, useResource } from "../../lib/hooks";
import { allPages, blocks } from "../../state/blocks";
import { openDialog } from "../../state/overlay";
import { OWN_WORKER } from "../../state/server";
import { attempt } from "../../state/toasts";
import { Button } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import { Empty, Loaded, Meter } from "../../ui/feedback";
import { Menu } from "../../ui/Menu";
import { Page } from "../../ui/Page";
import { isUnfinished, nameTasks } from "../../work/work";
import { openAddWorker, openReinvite } from "./invitations";

export function WorkersPage() {
  const list = useResource(api.workers, []);
  usePolling(list, 2000);
  const add = (
    <Button icon={Plus} onClick={() => openAddWorker()}>
      Add a worker
    </Button>
  );
  return (
    <Page title="Workers" actions={add}>
      <Loaded resource={list}>
        {({ workers }) =>
          workers.length === 0 ? (
            <Empty icon={Server} title="Every agent runs on this machine">
              A worker runs agents on another one. Start the server with <code class="numeric">--cluster-listen</code>{" "}
              to accept workers.
            </Empty>
          ) : (
            <ul class="card list">
              {workers.map((worker) => (
                <WorkerRow key={worker.name} worker={worker} onChange={list.reload} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Page>
  );
}

function WorkerRow({ worker, onChange }: { worker: Worker; onChange(): void }) {
  const { name, online, draining, used, slots, agents, problem } = worker;
  const control = (action: "drain" | "undrain") =>
    attempt(`${action} ${name}`, api.controlWorker(name, action)).then(onChange);
  const items = () => [
    draining
      ? { label: "Take new work", icon: Play, run: () => control("undrain") }
      : { label: "Drain", hint: "Takes no new work", icon: Pause, run: () => control("drain") },
    ...(online ? [] : [{ label: "New join command…", icon: KeyRound, run: () => openReinvite(name) }]),
    { label: "Remove…", icon: Trash2, danger: true, run: () => confirmRemoval(name, onChange) },
  ];
  return (
    <li class="list-row">
      <div class="grow">
        <div class="row">
          <strong class="truncate">{name}</strong>
          <span class="status" data-tone={online ? "green" : "grey"}>
            {online ? <Cloud /> : <CloudOff />}
            {online ? "Online" : "Offline"}
          </span>
          {draining && (
            <span class="tag" data-tone="amber">
              Draining
            </span>
          )}
        </div>
        <p class="small muted">{problem || agents.join(", ") || "Not connected"}</p>
      </div>
      {slots > 0 && (
        <div class="load">
          <span class="small muted numeric">
            {used} of {slots} slots
          </span>
          <Meter label={`Load of ${name}`} total={slots} parts={[{ value: used }]} />
        </div>
      )}
      <Menu icon={Ellipsis} label={`Actions for ${name}`} disabled={name === OWN_WORKER} items={items} />
    </li>
  );
}

async function confirmRemoval(name: string, onChange: () => void): Promise<void> {
  const lists = ["running", "needs_input", "waiting"].map((state) =>
    allPages({ state, archived: "any", batch_id: "any" }),
  );
  const busy = (await attempt(`remove ${name}`, Promise.all(lists)))?.flat().filter(({ worker }) => worker === name);
  if (!busy) return;
  const turns = busy.filter(({ batch_id }) => !batch_id);
  const items = busy.length - turns.length;
  const there = [...blocks.peek().values()].filter(({ worker }) => worker === name);
  const tasks = there.flatMap((block) => block.tasks ?? []).filter(isUnfinished);
  openDialog(
    <FormDialog
      title={`Remove ${name}?`}
      submitLabel="Remove"
      danger
      onSubmit={() => api.removeWorker(name).then(onChange)}
    >
      {turns.length > 0 && (
        <p class="plain-text">
          This ends {plural(turns.length, "turn")}: {formatList(turns.map(nameOf))}.
        </p>
      )}
      {items > 0 && <p>It ends {plural(items, "batch item")}.</p>}
      {tasks.length > 0 && <p class="plain-text">It ends {nameTasks(tasks)}.</p>}
      <p>Its credential stops working. Its blocks cannot go on until a worker of this name is added again.</p>
    </FormDialog>,
  );
}
