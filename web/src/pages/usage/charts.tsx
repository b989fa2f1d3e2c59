import type { Usage, UsageGroup } from "../../api/types";
import { DAY_MS, describeUsage } from "../../lib/format";
import { Meter } from "../../ui/feedback";

export interface Measure {
  /** Null where it is unknown. */
  amount(usage: Usage): number | null;
  format(amount: number): string;
}

const MOST_RANKED = 10;

/** The last days up to today, in UTC, as YYYY-MM-DD. */
export function lastDays(count: number): string[] {
  return Array.from({ length: count }, (_, index) =>
    new Date(Date.now() - (count - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
}

/** The least round number that is at least `value`, and whose half is round too. */
function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

const dayLabel = (day = "") =>
  new Date(day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

export function DayChart({ days, groups, measure }: { days: string[]; groups: UsageGroup[]; measure: Measure }) {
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
            <div key={day} role="img" aria-label={label} title={label}>
              {amount > 0 && <span style={{ height: `${(100 * amount) / top}%` }} />}
            </div>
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

export function Ranking({
  groups,
  measure,
  hrefOf,
}: {
  groups: UsageGroup[];
  measure: Measure;
  hrefOf?(key: string): string;
}) {
  const ranked = groups
    .map((group) => ({ group, amount: measure.amount(group) }))
    .sort((a, b) => (b.amount ?? 0) - (a.amount ?? 0));
  const top = ranked[0]?.amount || 1;
  return (
    <ol class="card ranking">
      {ranked.slice(0, MOST_RANKED).map(({ group, amount }) => {
        const name = group.name || group.key || "Unknown";
        return (
          <li key={group.key} title={describeUsage(group)}>
            <a class="truncate" href={hrefOf?.(group.key)}>
              {name}
            </a>
            <Meter label={`Share of ${name}`} total={top} parts={[{ value: amount ?? 0 }]} />
            <span class="numeric">{amount === null ? "Unknown" : measure.format(amount)}</span>
          </li>
        );
      })}
      {ranked.length > MOST_RANKED && <li class="small muted">and {ranked.length - MOST_RANKED} more</li>}
    </ol>
  );
}
