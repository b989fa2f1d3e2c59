import { ChartColumn } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Usage } from "../../api/types";
import { formatCount, formatDollars, totalTokens } from "../../lib/format";
import { useResource } from "../../lib/hooks";
import { blockHref } from "../../state/routes";
import { Empty, Loaded } from "../../ui/feedback";
import { Segmented } from "../../ui/fields";
import { Page, Section } from "../../ui/Page";
import { DayChart, lastDays, type Measure, Ranking } from "./charts";

const RANGES = [7, 30, 90].map((days) => ({ value: days, label: `${days} days` }));
const COST: Measure = { amount: (usage) => usage.cost_usd, format: formatDollars };
const TOKENS: Measure = { amount: totalTokens, format: formatCount };
const MEASURES = [
  { value: COST, label: "Cost" },
  { value: TOKENS, label: "Tokens" },
];

async function loadReport(range: number) {
  const days = lastDays(range);
  const by = (group_by: Parameters<typeof api.usage>[0]["group_by"]) =>
    api.usage({ group_by, from: `${days[0]}T00:00:00Z` });
  const [day, model, agent, block] = await Promise.all([by("day"), by("model"), by("agent"), by("block")]);
  return { days, day, model, agent, block };
}

export function UsagePage() {
  const [range, setRange] = useState(30);
  const [chosen, setChosen] = useState<Measure>();
  const report = useResource(() => loadReport(range), [range]);

  return (
    <Page title="Usage" actions={<Segmented label="Period" value={range} options={RANGES} onChange={setRange} />}>
      <Loaded resource={report}>
        {({ days, day, model, agent, block }) => {
          if (totalTokens(day.total) === 0)
            return (
              <Empty icon={ChartColumn} title="Nothing spent in this period">
                Tokens and cost are counted here as each turn ends.
              </Empty>
            );
          const measure = chosen ?? (day.total.cost_usd ? COST : TOKENS);
          return (
            <>
              <Totals usage={day.total} />
              <Section
                title="By day"
                note="UTC"
                actions={<Segmented label="Measure" value={measure} options={MEASURES} onChange={setChosen} />}
              >
                <DayChart days={days} groups={day.groups} measure={measure} />
              </Section>
              <div class="rankings">
                <Section title="By model">
                  <Ranking groups={model.groups} measure={measure} />
                </Section>
                <Section title="By agent">
                  <Ranking groups={agent.groups} measure={measure} />
                </Section>
              </div>
              <Section title="By block">
                <Ranking groups={block.groups} measure={measure} hrefOf={(id) => blockHref(id)} />
              </Section>
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Totals({ usage }: { usage: Usage }) {
  const figures = {
    [usage.estimated ? "Cost, partly estimated" : "Cost"]:
      usage.cost_usd === null ? "Unknown" : formatDollars(usage.cost_usd),
    "Input tokens": formatCount(usage.input_tokens),
    "Output tokens": formatCount(usage.output_tokens),
    "Cached tokens": formatCount(usage.cache_read_tokens + usage.cache_write_tokens),
  };
  return (
    <dl class="totals">
      {Object.entries(figures).map(([label, figure]) => (
        <div key={label} class="card">
          <dt class="small muted">{label}</dt>
          <dd class="numeric">{figure}</dd>
        </div>
      ))}
    </dl>
  );
}
