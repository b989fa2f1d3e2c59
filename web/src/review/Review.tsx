import { FileCheck, FolderX } from "lucide-preact";
import { useRef } from "preact/hooks";
import type { Block, GitStatus } from "../api/types";
import { plural } from "../lib/format";
import type { DiffSource } from "../state/routes";
import { Empty, Loaded } from "../ui/feedback";
import { Landing } from "./Landing";
import { Reader, type ReaderHandle } from "./Reader";
import { SourceMenu } from "./Toolbar";
import { useChanges } from "./useChanges";

interface ReviewProps {
  block: Block;
  /** By default, a worktree's changes are those against its base. */
  source?: DiffSource;
}

/** A block's changes, to read, comment on and land. */
export function Review({ block, source = block.worktree ? "base" : "start" }: ReviewProps) {
  // Nothing that was read for one source is shown for another.
  return <Changes key={source} block={block} source={source} />;
}

function Changes({ block, source }: Required<ReviewProps>) {
  const reader = useRef<ReaderHandle>(null);
  const { diff, git, comments, refresh } = useChanges(block, source);
  const base = git.data?.base;

  if (diff.data === null)
    return (
      <Empty icon={FolderX} title="Not a git repository">
        Changes are shown for blocks that work in one.
      </Empty>
    );
  const leftOut = diff.data?.truncated ? (diff.data.total_files ?? 0) - diff.data.files.length : undefined;
  return (
    <div class="review">
      {!diff.data && (
        <div class="review-bar">
          <SourceMenu block={block} source={source} base={base} />
        </div>
      )}
      <Loaded resource={{ ...diff, error: diff.error ?? git.error ?? comments.error, reload: refresh }}>
        {(data) =>
          data && (
            <Reader
              handle={reader}
              block={block}
              source={source}
              base={base}
              diff={data}
              comments={comments}
              onRefresh={refresh}
              empty={<NoChanges source={source} git={git.data} />}
            />
          )
        }
      </Loaded>
      {leftOut !== undefined && (
        <p class="review-left-out small muted">
          The diff is too large to show whole{leftOut > 0 && `, and leaves out ${plural(leftOut, "file")}`}.
        </p>
      )}
      {git.data && (
        <Landing
          block={block}
          git={git.data}
          comments={comments.list}
          onChange={refresh}
          onShow={(path) => reader.current?.show(path)}
        />
      )}
    </div>
  );
}

function NoChanges({ source, git }: { source: DiffSource; git?: GitStatus }) {
  const base = git?.base || "its base";
  const reasons = {
    start: "The working tree is as it was when this block began.",
    base: git?.merged ? `All of its work is in ${base}.` : `It has nothing that ${base} lacks.`,
  };
  return (
    <Empty icon={FileCheck} title="No changes">
      {typeof source === "number" ? "That turn changed no file." : reasons[source]}
    </Empty>
  );
}
