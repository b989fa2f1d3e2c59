package api

import (
	"cmp"
	"context"
	"encoding/csv"
	"iter"
	"strconv"
	"strings"
	"unicode"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/event"
)

const csvType = "text/csv"

type resultsQuery struct {
	BatchPath
	Format string `query:"format" enum:"ndjson,jsonl,csv" doc:"ndjson by default."`
}

func (s *server) batchResults(_ context.Context, in *resultsQuery) (*huma.StreamResponse, error) {
	b, err := s.Batches.Batch(in.ID)
	if err != nil {
		return nil, err
	}
	results := s.Batches.Results(b)
	if in.Format == "csv" {
		return s.streamed(csvType+"; charset=utf-8", func(_ context.Context, out stream) error { return writeCSV(out, results) }), nil
	}
	return s.streamed(ndjsonType, func(_ context.Context, out stream) error {
		for item, err := range results {
			if err == nil {
				err = out.line(item)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}), nil
}

func writeCSV(out stream, results iter.Seq2[batches.ItemResult, error]) error {
	table := csv.NewWriter(out)
	if err := table.Write([]string{
		"key", "block_id", "status", "text", "output", "error_code", "error",
		"input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd",
		"verdict", "arm", "repeat", "agent", "model", "duration", "attempts", "judge_cost_usd", "checks", "denied", "data",
	}); err != nil {
		return err
	}
	for item, err := range results {
		if err == nil {
			err = table.Write(csvRow(item))
		}
		if err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}

func csvRow(item batches.ItemResult) []string {
	failure, used := cmp.Or(item.Error, &event.Error{}), item.Usage
	row := []string{item.Key, *cmp.Or(item.BlockID, new("")), item.Status, item.Text, string(item.Output), failure.Code, failure.Message}
	for i, cell := range row {
		row[i] = inert(cell)
	}
	for _, tokens := range []int64{used.InputTokens, used.OutputTokens, used.CacheReadTokens, used.CacheWriteTokens} {
		row = append(row, strconv.FormatInt(tokens, 10))
	}
	row = append(row, number(used.CostUSD), string(*cmp.Or(item.Verdict, new(event.Verdict))), inert(item.Arm), strconv.Itoa(item.Repeat))
	row = append(row, inert(item.Agent), inert(item.Model), number(item.Duration), strconv.Itoa(item.Attempts))
	return append(row, number(cmp.Or(item.JudgeUsage, &event.Usage{}).CostUSD), jsonCell(item.Checks), jsonCell(item.Denied), jsonCell(item.Data))
}

func number(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'f', -1, 64)
}

func jsonCell[List ~[]T, T any](list List) string {
	if len(list) == 0 {
		return ""
	}
	return string(event.JSON(list))
}

// inert puts an apostrophe before a cell that a spreadsheet would take for a formula.
func inert(cell string) string {
	visible := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	if strings.IndexAny(visible, "=+-@＝＋－＠") == 0 || strings.IndexAny(cell, "\t\r") == 0 {
		return "'" + cell
	}
	return cell
}
