import { useId } from "preact/hooks";
import { api } from "../api/client";
import { hasCode } from "../api/http";
import type { Branches } from "../api/types";
import { useDebounced, useResource } from "../lib/hooks";
import { Choice, TextField } from "../ui/fields";

interface Fields {
  worktree: boolean;
  base: string;
  branch: string;
}

/** The branches at a directory: "none" if it can have no worktree, and undefined while that is not known. */
export function useRepository(worker: string, cwd: string): Branches | "none" | undefined {
  const settled = useDebounced(cwd, 200);
  const { data } = useResource(async () => ({ cwd: settled, found: await look(worker, settled) }), [worker, settled]);
  // A path that has been changed since may well be a repository.
  return data?.found === "none" && data.cwd !== cwd ? undefined : data?.found;
}

async function look(worker: string, cwd: string): Promise<Branches | "none" | undefined> {
  if (worker === "any") return undefined;
  try {
    const found = await api.branches(cwd, worker);
    return found.has_commit ? found : "none";
  } catch (error) {
    return hasCode(error, "not_a_repository") ? "none" : undefined;
  }
}

export function WorktreeFields({
  repository,
  several,
  fields,
  change,
}: {
  repository?: Branches;
  /** Several agents always get a worktree each. */
  several: boolean;
  fields: Fields;
  change(change: Partial<Fields>): void;
}) {
  const list = useId();
  return (
    <>
      {several ? (
        <p class="small muted">Each agent gets a git worktree, on a branch that is named from the prompt.</p>
      ) : (
        <Choice
          label="Own git worktree"
          hint="Works on a branch of its own, so that parallel agents do not collide."
          value={fields.worktree}
          onChange={(worktree) => change({ worktree })}
        />
      )}
      {fields.worktree && (
        <div class="fields">
          <TextField
            label="Base"
            placeholder={repository?.current || "What is checked out"}
            list={list}
            value={fields.base}
            onChange={(base) => change({ base })}
          />
          <datalist id={list}>
            {repository?.branches.map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
          {!several && (
            <TextField
              label="Branch"
              placeholder="From the prompt"
              value={fields.branch}
              onChange={(branch) => change({ branch })}
            />
          )}
        </div>
      )}
    </>
  );
}
