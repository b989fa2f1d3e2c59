import { Plus } from "lucide-preact";
import type { Block } from "../api/types";
import { openNewBlock } from "../blocks/NewBlockDialog";
import { isBusy, standsOut } from "../blocks/status";
import { baseName, plural } from "../lib/format";
import { inbox, projects, syncCount, topBlocks } from "../state/blocks";
import { shortPath } from "../state/server";
import { useVisit } from "../state/visits";
import { IconButton } from "../ui/Button";
import { Loading } from "../ui/feedback";
import { Page, Section } from "../ui/Page";
import { BlockRow } from "./BlockRow";
import { FirstRun } from "./FirstRun";
import { Inbox } from "./Inbox";

const ROWS_AT_FIRST = 10;
const MORE_ROWS = 50;

export function Overview() {
  const all = topBlocks.value;
  const busy = all.filter((block) => isBusy(block) && block.state !== "needs_input").length;
  const summary = all.length > 0 && (
    <span class="summary muted">
      {busy} of {plural(all.length, "block")} busy
    </span>
  );
  return (
    <Page
      title="Overview"
      actions={
        <>
          {summary}
          <IconButton icon={Plus} class="on-phone" label="New block" onClick={() => openNewBlock()} />
        </>
      }
    >
      <Content />
    </Page>
  );
}

function Content() {
  if (syncCount.value === 0) return <Loading />;
  if (projects.value.length === 0 && inbox.value.length === 0) return <FirstRun />;
  return (
    <>
      <Inbox />
      {projects.value.map((project) => (
        <Project key={project.path} {...project} />
      ))}
    </>
  );
}

function Project({ path, members }: { path: string; members: Block[] }) {
  const [limit, setLimit] = useVisit(path, ROWS_AT_FIRST);
  const shown = members.filter((block, index) => index < limit || standsOut(block));
  const name = baseName(shortPath(path));
  return (
    <Section
      title={name}
      note={shortPath(path)}
      actions={<IconButton compact icon={Plus} label={`New block in ${name}`} onClick={() => openNewBlock(path)} />}
    >
      <ul class="card list">
        {shown.map((block) => (
          <BlockRow key={block.id} block={block} />
        ))}
        {shown.length < members.length && (
          <li>
            <button type="button" class="list-more" onClick={() => setLimit(limit + MORE_ROWS)}>
              Show older ({members.length - shown.length})
            </button>
          </li>
        )}
      </ul>
    </Section>
  );
}
