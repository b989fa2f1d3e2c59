import { ChartColumn, X } from "lucide-preact";
import { api } from "../../api/client";
import type { Usage, UsageGroup, UsageReport } from "../../api/types";
import { formatCount, formatDollars, totalTokens } from "../../lib/format";
import { usePolling, useResource } from "../../lib/hooks";
import { LimitMeters } from "../../limits/Meters";
import { blockHref, hrefOf } from "../../state/routes";
import { useVisit } from "../../state/visits";
import { Button } from "../../ui/Button";
import { Empty, Loaded } from "../../ui/feedback";
import { Segmented } from "../../ui/fields";
import { Page, Section } from "../../ui/Page";
import { DayChart, dayLabel, lastDays, type Measure, Ranking } from "./charts";

const REFRESH_MS = 3000;
const RANGES = [1, 7, 30, 90].map((days) => ({ value: days, label: days === 1 ? "Today" : `${days} days` }));
const MEASURES = {
  Cost: { amount: (usage) => usage.cost_usd, format: formatDollars },
  Tokens: { amount: totalTokens, format: formatCount },
} satisfies Record<string, Measure>;
type MeasureName = keyof typeof MEASURES;
const MEASURE_OPTIONS = (["Cost", "Tokens"] as const).map((name) => ({ value: name, label: name }));

async function allGroups(query: Parameters<typeof api.usage>[0]): Promise<UsageReport> {
  const report = await api.usage(query);
  if (!report.next_cursor) return report;
  const rest = await allGroups({ ...query, cursor: report.next_cursor });
  return { ...rest, groups: [...report.groups, ...rest.groups] };
}

/** The chart covers the whole range, and the rest the chosen day if there is one. */
async function loadReports(range: number, chosenDay: string) {
  const days = lastDays(range);
  const tz = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const whole = { tz, from: days[0] ?? "", to: days.at(-1) ?? "" };
  const part = chosenDay ? { tz, from: chosenDay, to: chosenDay } : whole;
  const [day, model, agent, block] = await Promise.all([
    allGroups({ ...whole, group_by: "day" }),
    allGroups({ ...part, group_by: "model" }),
    allGroups({ ...part, group_by: "agent" }),
    allGroups({ ...part, group_by: "batch" }),
  ]);
  return { days, tz, day, model, agent, block };
}

const hrefOfGroup = ({ key, batch_id }: UsageGroup) =>
  batch_id ? hrefOf({ page: "batch", id: batch_id }) : blockHref(key);

export function UsagePage() {
  const [range, setRange] = useVisit("range", 30);
  const [chosenDay, setChosenDay] = useVisit("day", "");
  const reports = useResource(() => loadReports(range, chosenDay), [], `${range} ${chosenDay}`);
  usePolling(reports, REFRESH_MS);

  function chooseRange(days: number) {
    setRange(days);
    setChosenDay("");
  }

  return (
    <Page title="Usage" actions={<Segmented label="Period" value={range} options={RANGES} onChange={chooseRange} />}>
      <LimitMeters />
      <Loaded resource={reports}>
        {(loaded) =>
          totalTokens(loaded.day.total) === 0 ? (
            <Empty icon={ChartColumn} title="Nothing spent in this period">
              Tokens and cost are counted here as each turn ends.
            </Empty>
          ) : (
            <Spending reports={loaded} chosenDay={chosenDay} onChooseDay={setChosenDay} />
          )
        }
      </Loaded>
    </Page>
  );
}

interface SpendingProps {
  reports: Awaited<ReturnType<typeof loadReports>>;
  chosenDay: string;
  onChooseDay(day: string): void;
}

function Spending({ reports: { days, tz, day, model, agent, block }, chosenDay, onChooseDay }: SpendingProps) {
  const [chosenMeasure, setChosenMeasure] = useVisit<MeasureName | "">("measure", "");
  const measureName = chosenMeasure || (day.total.cost_usd ? "Cost" : "Tokens");
  const measure: Measure = MEASURES[measureName];
  const measures = (
    <Segmented label="Measure" value={measureName} options={MEASURE_OPTIONS} onChange={setChosenMeasure} />
  );
  const chartActions = (
    <>
      {chosenDay && (
        <Button compact icon={X} onClick={() => onChooseDay("")}>
          Only {dayLabel(chosenDay)}
        </Button>
      )}
      {measures}
    </>
  );
  return (
    <>
      <Totals usage={agent.total} unpriced={agent.groups.filter(({ cost_usd }) => cost_usd === null)} />
      {days.length > 1 && (
        <Section title="By day" note={tz} actions={chartActions}>
          <DayChart days={days} groups={day.groups} measure={measure} chosen={chosenDay} onChoose={onChooseDay} />
        </Section>
      )}
      {totalTokens(agent.total) === 0 ? (
        <p class="muted">Nothing was spent on that day.</p>
      ) : (
        <>
          <div class="rankings">
            <Section title="By model">
              <Ranking name="models" groups={model.groups} measure={measure} />
            </Section>
            <Section title="By agent">
              <Ranking name="agents" groups={agent.groups} measure={measure} />
            </Section>
          </div>
          <Section title="By block" actions={days.length === 1 && measures}>
            <Ranking name="blocks" groups={block.groups} measure={measure} hrefOf={hrefOfGroup} />
          </Section>
        </>
      )}
    </>
  );
}

/** `unpriced` are the agents that spent tokens at no known cost. */
function Totals({ usage, unpriced }: { usage: Usage; unpriced: UsageGroup[] }) {
  const cost = totalTokens(usage) === 0 ? 0 : usage.cost_usd;
  const figures = {
    [usage.estimated ? "Cost, partly estimated" : "Cost"]: cost === null ? "Unknown" : formatDollars(cost),
    "Input tokens": formatCount(usage.input_tokens),
    "Output tokens": formatCount(usage.output_tokens),
    "Cached tokens": formatCount(usage.cache_read_tokens + usage.cache_write_tokens),
  };
  const leftOut = unpriced.map((agent) => `${agent.key} (${formatCount(totalTokens(agent))} tokens)`).join(", ");
  return (
    <div class="stack">
      <dl class="totals">
        {Object.entries(figures).map(([label, figure]) => (
          <div key={label} class="card">
            <dt class="small muted">{label}</dt>
            <dd class="numeric">{figure}</dd>
          </div>
        ))}
      </dl>
      {leftOut && (
        <p class="small muted">The cost leaves out {leftOut}, for want of prices. An agent's profile can give them.</p>
      )}
    </div>
  );
}
