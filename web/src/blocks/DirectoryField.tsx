import { CornerLeftUp, Folder, FolderOpen } from "lucide-preact";
import { useId, useRef, useState } from "preact/hooks";
import { api } from "../api/client";
import { baseName } from "../lib/format";
import { useDebounced, useResource } from "../lib/hooks";
import { projects } from "../state/blocks";
import { shortPath } from "../state/server";
import { Button } from "../ui/Button";
import { Field } from "../ui/fields";

const RECENT = 5;
const MOST_LISTED = 300;

interface DirectoryProps {
  worker: string;
  value: string;
  onChange(path: string): void;
}

/** A directory on the server or a worker: typed, picked from recent projects, or browsed to. */
export function DirectoryField({ worker, value, onChange }: DirectoryProps) {
  const id = useId();
  const [browsing, setBrowsing] = useState(false);
  const recent = projects.value.slice(0, RECENT);
  return (
    <Field id={id} label="Directory">
      <div class="row">
        <input
          id={id}
          class="input"
          value={value}
          required
          spellcheck={false}
          autocomplete="off"
          autocapitalize="off"
          // A path that is copied from a terminal often brings a space along.
          onInput={({ inputType, currentTarget: { value } }) =>
            onChange(inputType === "insertFromPaste" ? value.trim() : value)
          }
        />
        <Button icon={FolderOpen} aria-expanded={browsing} onClick={() => setBrowsing(!browsing)}>
          Browse
        </Button>
      </div>
      {browsing && <Browser worker={worker} value={value} onChange={onChange} />}
      {!browsing && recent.length > 0 && (
        <div class="row wrap recent-directories">
          {recent.map(({ path }) => (
            <Button
              key={path}
              compact
              variant="quiet"
              icon={Folder}
              title={path}
              onClick={() => onChange(shortPath(path))}
            >
              {baseName(path)}
            </Button>
          ))}
        </div>
      )}
    </Field>
  );
}

function Browser({ worker, value, onChange }: DirectoryProps) {
  const path = useDebounced(value, 120);
  const element = useRef<HTMLFieldSetElement>(null);
  const { data, error } = useResource(() => listMatches(path, worker === "any" ? "" : worker), [path, worker]);

  function enter(directory: string) {
    onChange(worker ? directory : shortPath(directory));
    // The button that was pressed is about to go.
    element.current?.focus();
  }

  return (
    <fieldset ref={element} class="directories" aria-label="Directories" tabIndex={-1}>
      {error && <p class="muted">{error}</p>}
      {!error && data && (
        <>
          {data.parent && data.parent !== data.path && (
            <button type="button" class="option" onClick={() => enter(data.parent)}>
              <CornerLeftUp /> Parent directory
            </button>
          )}
          {data.directories
            .toSorted(hiddenLast)
            .slice(0, MOST_LISTED)
            .map((name) => (
              <button
                key={name}
                type="button"
                class="option"
                onClick={() => enter(`${data.path.replace(/\/$/, "")}/${name}`)}
              >
                <Folder />
                <span class="truncate">{name}</span>
              </button>
            ))}
          {data.directories.length > MOST_LISTED && <p class="muted">Type the start of a name to see the rest.</p>}
        </>
      )}
    </fieldset>
  );
}

const hiddenLast = (a: string, b: string) => Number(a.startsWith(".")) - Number(b.startsWith("."));

/** Lists a directory or, for a name that is half typed, the directories that begin with it. */
async function listMatches(path: string, worker: string) {
  try {
    return await api.directory(path, worker);
  } catch (error) {
    const cut = path.lastIndexOf("/") + 1;
    const around = await api.directory(path.slice(0, cut), worker);
    const directories = around.directories.filter((name) => name.startsWith(path.slice(cut)));
    if (directories.length === 0) throw error;
    return { ...around, directories };
  }
}
