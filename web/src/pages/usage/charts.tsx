import type { Usage, UsageGroup } from "../../api/types";
import { DAY_MS, describeUsage } from "../../lib/format";
import { now } from "../../state/clock";
import { useVisit } from "../../state/visits";
import { Meter } from "../../ui/feedback";

export interface Measure {
  /** Null where it is unknown. */
  amount(usage: Usage): number | null;
  format(amount: number): string;
}

const RANKED_AT_FIRST = 10;
const MORE_RANKED = 200;

/** The last days up to today, in local time, as YYYY-MM-DD. */
export function lastDays(count: number): string[] {
  const date = new Date(now());
  const today = Date.UTC(date.getFullYear(), date.getMonth(), date.getDate());
  return Array.from({ length: count }, (_, index) =>
    new Date(today - (count - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
}

/** The least round number that is at least `value`, and whose half is round too. */
function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

export const dayLabel = (day = "") =>
  new Date(day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

interface DayChartProps {
  days: string[];
  groups: UsageGroup[];
  measure: Measure;
  /** Empty for none. */
  chosen: string;
  onChoose(day: string): void;
}

export function DayChart({ days, groups, measure, chosen, onChoose }: DayChartProps) {
  const amounts = new Map(groups.map((group) => [group.key, measure.amount(group) ?? 0]));
  const top = roundUp(Math.max(...amounts.values()) || 1);
  return (
    <div class="card day-chart small muted">
      <div class="day-scale numeric" aria-hidden="true">
        {[top, top / 2, 0].map((tick) => (
          <span key={tick}>{measure.format(tick)}</span>
        ))}
      </div>
      <div class="day-bars">
        {days.map((day) => {
          const amount = amounts.get(day) ?? 0;
          const label = `${dayLabel(day)}: ${measure.format(amount)}`;
          return (
            <button
              key={day}
              type="button"
              aria-label={label}
              title={label}
              aria-pressed={day === chosen}
              onClick={() => onChoose(day === chosen ? "" : day)}
            >
              {amount > 0 && <span style={{ height: `${(100 * amount) / top}%` }} />}
            </button>
          );
        })}
      </div>
      <div class="day-labels" aria-hidden="true">
        {[days[0], days[days.length >> 1], days.at(-1)].map((day) => (
          <span key={day}>{dayLabel(day)}</span>
        ))}
      </div>
    </div>
  );
}

interface RankingProps {
  /** Tells it from the page's other rankings. */
  name: string;
  groups: UsageGroup[];
  measure: Measure;
  hrefOf?(group: UsageGroup): string;
}

export function Ranking({ name: rankingName, groups, measure, hrefOf }: RankingProps) {
  const [shown, setShown] = useVisit(rankingName, RANKED_AT_FIRST);
  const ranked = groups
    .map((group) => ({ group, amount: measure.amount(group) }))
    .sort((a, b) => (b.amount ?? 0) - (a.amount ?? 0));
  const top = ranked[0]?.amount || 1;
  return (
    <ol class="card ranking">
      {ranked.slice(0, shown).map(({ group, amount }) => {
        const name = group.name || group.key || "Unknown";
        return (
          <li key={group.key} title={describeUsage(group)}>
            <a class="truncate" href={hrefOf?.(group)}>
              {group.batch_id ? `${name} (batch)` : name}
            </a>
            <Meter label={`Share of ${name}`} total={top} parts={[{ value: amount ?? 0 }]} />
            <span class="numeric">{amount === null ? "Unknown" : measure.format(amount)}</span>
          </li>
        );
      })}
      {ranked.length > shown && (
        <li>
          <button type="button" class="link small" onClick={() => setShown(shown + MORE_RANKED)}>
            Show more ({ranked.length - shown})
          </button>
        </li>
      )}
    </ol>
  );
}
