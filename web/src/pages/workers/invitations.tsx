import { useState } from "preact/hooks";
import { api } from "../../api/client";
import { openDialog } from "../../state/overlay";
import { CommandLine } from "../../ui/Button";
import { Dialog, FormDialog } from "../../ui/Dialog";
import { TextField } from "../../ui/fields";

export const openAddWorker = (name = "") => openDialog(<AddWorker suggested={name} />);
export const openReinvite = (name: string) => openDialog(<Reinvite name={name} />);

function AddWorker({ suggested }: { suggested: string }) {
  const [name, setName] = useState(suggested);
  const [join, setJoin] = useState<string>();

  async function add() {
    setJoin((await api.addWorker(name)).join);
    return false;
  }

  return join ? (
    <JoinCommand name={name} join={join} />
  ) : (
    <FormDialog title="Add a worker" submitLabel="Add" onSubmit={add}>
      <TextField label="Name" placeholder="build-1" required autofocus value={name} onChange={setName} />
    </FormDialog>
  );
}

function Reinvite({ name }: { name: string }) {
  const [join, setJoin] = useState<string>();

  async function issue() {
    setJoin((await api.reinviteWorker(name)).join);
    return false;
  }

  return join ? (
    <JoinCommand name={name} join={join} />
  ) : (
    <FormDialog title={`New join command for ${name}?`} submitLabel="Issue" onSubmit={issue}>
      <p>The earlier one stops working, also on a machine that has used it.</p>
    </FormDialog>
  );
}

function JoinCommand({ name, join }: { name: string; join: string }) {
  return (
    <Dialog title={`Start ${name}`} light={false}>
      <p>
        Run this on the other machine. It holds the worker's credential. If you lose it, the worker's menu issues
        another.
      </p>
      <CommandLine command={`belay worker --data-dir ~/belay-worker --join ${join}`} />
    </Dialog>
  );
}
