import { at, get } from "../api/client";
import { hasStatus, send } from "../api/http";
import type { BatchReport, GridRow } from "../api/types";

export const gradingApi = {
  report: (batchId: string, against: string) => get<BatchReport>(at`/batches/${batchId}/report`, { against }),
  grid: (batchId: string, query: { disagree: boolean; cursor?: string; limit: number }) =>
    get<{ items: GridRow[]; next_cursor: string | null }>(at`/batches/${batchId}/grid`, query),

  /** Null if none was kept. */
  async patch(runId: string): Promise<string | null> {
    try {
      return await (await send("GET", at`/runs/${runId}/patch`)).text();
    } catch (error) {
      if (hasStatus(error, 404)) return null;
      throw error;
    }
  },
};
