import { Plus } from "lucide-preact";
import type { Block } from "../api/types";
import { openNewBlock } from "../blocks/NewBlockDialog";
import { isBusy, standsOut } from "../blocks/status";
import { baseName, plural } from "../lib/format";
import { blocks, projects, syncCount, topBlocks } from "../state/blocks";
import { inbox } from "../state/inbox";
import { hrefOf } from "../state/routes";
import { shortPath } from "../state/server";
import { useVisit } from "../state/visits";
import { IconButton } from "../ui/Button";
import { Loading } from "../ui/feedback";
import { Page, Section } from "../ui/Page";
import { BlockRow } from "./BlockRow";
import { FirstRun } from "./FirstRun";
import { Inbox } from "./Inbox";

const ROWS_AT_FIRST = 12;
const MORE_ROWS = 50;

const isWorking = (block: Block) => isBusy(block) && block.state !== "needs_input";

export function Overview() {
  const archived = [...blocks.value.values()].filter(
    (block) => block.archived && !block.parent_id && !block.batch_id && isWorking(block),
  );
  const all = [...topBlocks.value, ...archived];
  const summary = all.length > 0 && (
    <span class="summary muted">
      {all.filter(isWorking).length} of {plural(all.length, "block")} busy
      {archived.length > 0 && (
        <>
          {", "}
          <a class="link" href={hrefOf({ page: "archive" })}>
            {archived.length} archived
          </a>
        </>
      )}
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
