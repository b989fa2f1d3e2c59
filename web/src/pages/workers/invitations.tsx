import { useState } from "preact/hooks";
import { api } from "../../api/client";
import { openDialog } from "../../state/overlay";
import { CommandLine } from "../../ui/Button";
import { Dialog, FormDialog } from "../../ui/Dialog";
import { TextField } from "../../ui/fields";

export const openAddWorker = (name = "") => openDialog(<AddWorker suggested={name} />);
export const openReinvite = (name: string) => openDialog(<Reinvite name={name} />);

/** The command takes the form's place, and is shown even if that was closed meanwhile. */
async function showCommand(invitation: Promise<{ name: string; join: string }>): Promise<false> {
  openDialog(<JoinCommand {...(await invitation)} />);
  return false;
}

function AddWorker({ suggested }: { suggested: string }) {
  const [name, setName] = useState(suggested);
  return (
    <FormDialog title="Add a worker" submitLabel="Add" onSubmit={() => showCommand(api.addWorker(name.trim()))}>
      <TextField label="Name" placeholder="build-1" required autofocus value={name} onChange={setName} />
    </FormDialog>
  );
}

function Reinvite({ name }: { name: string }) {
  return (
    <FormDialog
      title={`New join command for ${name}?`}
      submitLabel="Issue"
      onSubmit={() => showCommand(api.reinviteWorker(name))}
    >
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
