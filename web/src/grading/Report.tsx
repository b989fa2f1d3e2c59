import { RotateCw } from "lucide-preact";
import { api } from "../api/client";
import type { ArmReport, Batch, Comparison } from "../api/types";
import { formatList, formatTime, plural } from "../lib/format";
import { useResource } from "../lib/hooks";
import { batchName } from "../pages/batches/batch";
import { attempt } from "../state/toasts";
import { useVisit } from "../state/visits";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/feedback";
import { Menu } from "../ui/Menu";
import { Section, ShowMore } from "../ui/Page";
import { gradingApi } from "./api";
import { Axis, Estimate, type Scale } from "./Estimate";
import { useFollowing } from "./useFollowing";
import { factsOf, findingOf, formatPoints, formatRate, UNNAMED_ARM } from "./words";

const RATES: Scale = { from: 0, to: 1, format: formatRate };
const FIRST_COMPARISONS = 6;
const EARLIER_BATCHES = 200;

/** Each arm's pass rate, and how the arms compare with each other and with an earlier batch. */
export function Report({ batch, onChange }: { batch: Batch; onChange(): void }) {
  const [against, setAgainst] = useVisit("against", "");
  const report = useFollowing(batch, () => gradingApi.report(batch.id, against), against);
  // Two arms have nothing in common until an item is graded in both, which is no news.
  const comparisons = report.data?.comparisons.filter((each) => each.items > 0 || each.against) ?? [];

  const canRetry = batch.state === "done" && report.data?.arms.some((arm) => arm.ungraded > 0);
  const retry = () => attempt("retry the batch", api.controlBatch(batch.id, "retry")).then(onChange);
  const actions = (
    <>
      {canRetry && (
        <Button compact icon={RotateCw} onClick={retry}>
          Retry the ungraded
        </Button>
      )}
      <EarlierBatches batch={batch} value={against} onChange={setAgainst} />
    </>
  );
  return (
    <>
      <Section title="Pass rate" note="With its 95% interval, over items" actions={actions}>
        <Loaded resource={report}>
          {({ arms }) => (
            <ul class="card estimates">
              <Axis scale={RATES} />
              {arms.map((arm) => (
                <Rate key={arm.name} arm={arm} name={arms.length > 1 ? arm.name : "All items"} />
              ))}
            </ul>
          )}
        </Loaded>
      </Section>
      {comparisons.length > 0 && <Comparisons all={comparisons} />}
    </>
  );
}

function Rate({ arm, name }: { arm: ArmReport; name: string }) {
  return (
    <Estimate scale={RATES} value={arm.pass_rate} interval={arm.interval} title={name}>
      <p class="small muted">{arm.trials + arm.ungraded > 0 ? factsOf(arm).join(" · ") : "Nothing is graded yet"}</p>
    </Estimate>
  );
}

function Comparisons({ all }: { all: Comparison[] }) {
  const [unfolded, setUnfolded] = useVisit("comparisons", false);
  const sorted = [...all.filter(({ against }) => against), ...all.filter(({ against }) => !against)];
  const shown = unfolded ? sorted : sorted.slice(0, FIRST_COMPARISONS);
  // Many items give narrow intervals, which a scale of 100 points would shrink to nothing.
  const widest = Math.max(...all.flatMap(({ interval }) => interval ?? []).map(Math.abs));
  const reach = [0.05, 0.1, 0.25, 0.5].find((step) => step >= widest) ?? 1;
  const scale = { from: -reach, to: reach, unit: " points", format: formatPoints };
  return (
    <Section title="Comparisons" note="Paired by item">
      <ul class="card estimates">
        <Axis scale={scale} />
        {shown.map((comparison) => (
          <Difference key={`${comparison.a} ${comparison.b} ${comparison.against}`} scale={scale} of={comparison} />
        ))}
      </ul>
      <ShowMore onClick={shown.length < all.length ? () => setUnfolded(true) : undefined} />
    </Section>
  );
}

function Difference({ scale, of: comparison }: { scale: Scale; of: Comparison }) {
  const { difference, interval, within_noise, better, worse } = comparison;
  const side = (difference ?? 0) > 0 ? "green" : "red";
  return (
    <Estimate
      scale={scale}
      value={difference}
      interval={interval}
      tone={within_noise ? "grey" : side}
      title={findingOf(comparison)}
    >
      {Object.entries({ Better: better, Worse: worse }).map(
        ([word, keys]) =>
          keys.length > 0 && (
            <p key={word} class="snippet small muted">
              {word} on {plural(keys.length, "item")}: {formatList(keys)}
            </p>
          ),
      )}
    </Estimate>
  );
}

/** An arm is compared with the earlier batch's arm of the same name, or with its only one. */
function isComparable(batch: Batch, other: Batch): boolean {
  const { graded, created_at, arms = [] } = other;
  const sharesArm = arms.length <= 1 || arms.some((arm) => batch.arms?.includes(arm));
  return Boolean(graded) && sharesArm && Date.parse(created_at) < Date.parse(batch.created_at);
}

/** Shown only if there is a batch to compare with. */
function EarlierBatches({ batch, value, onChange }: { batch: Batch; value: string; onChange(id: string): void }) {
  const batches = useResource(() => api.batches(EARLIER_BATCHES), []).data?.batches ?? [];
  const earlier = batches.filter((other) => isComparable(batch, other));
  if (earlier.length === 0 && !value) return null;
  const chosen = earlier.find(({ id }) => id === value);
  const items = () => [
    { label: "None", checked: !value, run: () => onChange("") },
    ...earlier.map((other) => ({
      label: `${batchName(other)}, ${formatTime(other.created_at)}`,
      hint: other.arms?.filter((arm) => arm !== UNNAMED_ARM).join(", "),
      checked: other.id === value,
      run: () => onChange(other.id),
    })),
  ];
  return (
    <Menu label="Compare with an earlier batch" class="earlier-batch" variant="outlined" compact items={items}>
      <span class="truncate">{chosen ? `Against ${batchName(chosen)}` : "Against an earlier batch"}</span>
    </Menu>
  );
}
