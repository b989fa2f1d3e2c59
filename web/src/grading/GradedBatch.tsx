import type { Batch } from "../api/types";
import { Results } from "../pages/batches/Results";
import { useVisit } from "../state/visits";
import { type Option, Segmented } from "../ui/fields";
import { Section } from "../ui/Page";
import { Grid } from "./Grid";
import { Report } from "./Report";

type View = "all" | "disagree" | "trials";

/** What a batch with checks shows in place of its plain results. */
export function GradedBatch({ batch, onChange }: { batch: Batch; onChange(): void }) {
  const [view, setView] = useVisit<View>("view", "all");
  const views: Option<View>[] = [
    { value: "all", label: "All" },
    ...((batch.arms?.length ?? 1) > 1 ? [{ value: "disagree" as const, label: "Where arms disagree" }] : []),
    { value: "trials", label: "Answers" },
  ];
  return (
    <>
      <Report batch={batch} onChange={onChange} />
      <Section title="Items" actions={<Segmented label="View" value={view} options={views} onChange={setView} />}>
        <div class="stack graded-items">
          {view === "trials" ? (
            <Results batch={batch} />
          ) : (
            <Grid key={view} batch={batch} disagree={view === "disagree"} />
          )}
        </div>
      </Section>
    </>
  );
}
