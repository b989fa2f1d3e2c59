import { at, get } from "../api/client";
import { hasStatus, send } from "../api/http";
import type { BatchReport, GridRow } from "../api/types";

export const gradingApi = {
  report: (batchId: string, against: string) => get<BatchReport>(at`/batches/${batchId}/report`, { against }),
  grid: (batchId: string, query: { disagree: boolean; cursor?: string; limit: number }) =>
    get<{ items: GridRow[]; next_cursor: string | null }>(at`/batches/${batchId}/grid`, query),

  /** Null if none was kept. Only the bytes are exact, since a file may be in any encoding. */
  async patch(runId: string): Promise<{ bytes: Blob; text: string } | null> {
    try {
      const bytes = await (await send("GET", at`/runs/${runId}/patch`)).blob();
      return { bytes, text: await bytes.text() };
    } catch (error) {
      if (hasStatus(error, 404)) return null;
      throw error;
    }
  },
};
