package cli

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/batchfile"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/runspec"
)

type batchCommand struct {
	File   string `arg:"" optional:"" help:"JSONL or CSV; - for stdin."`
	Prompt string `short:"p" placeholder:"TEMPLATE" help:"Make each prompt from the columns, as in 'Summarise {{title}}'."`
	DryRun bool   `help:"Print the items as JSONL, and start nothing. Needs no server."`
	Options
	Trials
	Verdicts
	Concurrency *int     `short:"j" placeholder:"16" help:"Most items running at once."`
	MaxCostUSD  *float64 `name:"max-cost-usd" placeholder:"USD" help:"Start no more items once the batch has spent this much."`
	Name        string   `help:"Shown in lists (default: the file's)."`
	ID          string   `help:"An id of your own. The same command again then attaches to the first batch."`
	Detach      bool     `short:"d" help:"Print the batch's id, and do not wait."`

	Attach string `placeholder:"ID" help:"Follow a batch that exists. --concurrency and --max-cost-usd then change it."`
	Resume bool   `help:"With --attach: let a paused batch go on."`
	Retry  bool   `help:"With --attach: run again the items that are not ok, or could not be graded. A verdict is final."`

	Output string `short:"o" placeholder:"FILE" help:"Write the results here, and not to stdout."`
	As     string `name:"format" enum:",jsonl,csv,junit" default:"" placeholder:"jsonl|csv|junit" help:"Of the results (default: jsonl, or csv for an output file named so)."`
	JSON   bool   `help:"Print JSON: results as JSONL, and with --detach the whole batch."`
	Lone
	Server

	bookmark bookmark
}

type batchReply = decoded[batches.Batch]

func (b *batchCommand) Run(serve OwnServer) error {
	request, err := b.request()
	if err != nil {
		return err
	}
	if b.DryRun {
		var lines bytes.Buffer
		for _, item := range request.file.Items {
			lines.Write(append(event.JSON(item), '\n'))
		}
		return emit(&lines)
	}
	if !b.Standalone {
		return b.run(request)
	}
	// The batches of one file share a directory, so that each can be compared with an earlier one.
	file, _ := filepath.Abs(b.File)
	stop, err := b.startOwn(serve, blocks.Digest(file)[:16])
	if err != nil {
		return err
	}
	return cmp.Or(b.run(request), stop())
}

func (b *batchCommand) run(request batchRequest) error {
	c, err := b.connect()
	if err != nil {
		return err
	}
	ctx := context.Background()
	var batch batchReply
	if b.Attach != "" {
		batch, err = b.attach(ctx, c)
	} else {
		batch, err = b.create(ctx, c, request)
	}
	switch {
	case err != nil:
		return err
	case b.Detach && b.JSON:
		return emitJSON(batch)
	case b.Detach:
		return emitLine(batch.value.ID)
	}
	return b.follow(c, batch.value)
}

// create makes the batch, unless the same command has made it before.
func (b *batchCommand) create(ctx context.Context, c *client, request batchRequest) (batch batchReply, err error) {
	if err := b.findEarlier(ctx, c, b.Arm); err != nil {
		return batch, err
	}
	body := request.body(c)
	if b.Standalone && body.ID == "" {
		b.bookmark = bookmarkOf(b.DataDir, body)
		if body.ID, err = b.bookmark.id(); err != nil {
			return batch, refused(err)
		}
	}
	batch, err = call[batches.Batch](ctx, c, http.MethodPost, "/batches", body)
	if err == nil && b.Standalone && batch.value.State == batches.BatchPaused {
		return call[batches.Batch](ctx, c, http.MethodPost, "/batches/"+batch.value.ID+"/resume", nil)
	}
	return batch, inLines(err, b.File, request.file.Lines)
}

// batchRequest is a batch as read from the command line and its file.
type batchRequest struct {
	batches.NewBatch
	file batchfile.File
}

// request refuses whatever it can before anything is spent.
func (b *batchCommand) request() (r batchRequest, err error) {
	switch {
	case (b.File == "") == (b.Attach == ""), b.DryRun && b.File == "":
		return r, exit(exitRefused, "give either a file, or --attach and a batch's id")
	case b.Attach == "" && (b.Resume || b.Retry):
		return r, exit(exitRefused, "--resume and --retry go with --attach")
	case b.Attach != "" && (b.Options.anySet() || b.Trials.anySet() || b.Prompt != "" || b.Name != "" || b.ID != ""):
		return r, exit(exitRefused, "of a batch that exists, only --concurrency and --max-cost-usd can be changed")
	case b.JSON && b.As != "" && b.As != "jsonl":
		return r, exit(exitRefused, "--json and --format %s contradict each other", b.As)
	case b.Detach && (b.Standalone || b.Verdicts != Verdicts{}):
		return r, exit(exitRefused, "--standalone, --min-pass and --against wait for the batch, so they cannot go with --detach")
	case b.Standalone && b.Attach != "" && b.DataDir == "":
		return r, exit(exitRefused, "--standalone --attach needs the batch's --data-dir")
	}
	if err := cmp.Or(b.checkRate(), checkOutput(b.Output, b.File)); err != nil || b.Attach != "" {
		return r, err
	}
	r.ID, r.Name, r.Concurrency, r.MaxCostUSD = b.ID, cmp.Or(b.Name, filepath.Base(b.File)), b.Concurrency, b.MaxCostUSD
	if r.Defaults, err = b.spec(); err != nil {
		return r, err
	}
	r.Arms, r.Repeats = b.arms(), b.Repeats
	if r.Defaults.Checks, err = b.checks(); err != nil {
		return r, err
	}
	data, err := readBatchFile(b.File)
	if err != nil {
		return r, refused(err)
	}
	if r.file, err = batchfile.Parse(b.File, data, b.Prompt); err != nil {
		return r, exit(exitRefused, "%s: %v", b.File, err)
	}
	if r.file.DataDropped && (r.Defaults.Checks != nil || r.Defaults.Setup != "") {
		return r, exit(exitRefused, "%s: its prompts and cells together are too large for commands to get the cells: split it", b.File)
	} else if r.file.DataDropped {
		note("%s is large, so its cells are left out of the results.", b.File)
	}
	return r, nil
}

func readBatchFile(path string) (data []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	return io.ReadAll(io.LimitReader(file, runspec.MaxBatchBytes+1))
}

func checkOutput(output, input string) error {
	if output == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(output) + "/."); err != nil {
		return exit(exitRefused, "--output: there is no directory %s", filepath.Dir(output))
	}
	if existing, err := os.Stat(output); err == nil && existing.IsDir() || sameFile(output, input) {
		return exit(exitRefused, "--output: %s is a directory, or the batch file itself", output)
	}
	return nil
}

func (r batchRequest) body(c *client) batches.NewBatch {
	r.Defaults.Cwd = c.workDir(r.Defaults.Cwd, r.Defaults.Worker)
	for _, item := range r.file.Items {
		if item.Cwd != "" {
			item.Cwd = c.workDir(item.Cwd, cmp.Or(item.Worker, r.Defaults.Worker))
		}
		r.Items = append(r.Items, batches.RawItem{RawMessage: event.JSON(item)})
	}
	return r.NewBatch
}

var itemIndex = regexp.MustCompile(`items\[(\d+)\]`)

// inLines has the server's refusal of an item name its line in the file.
func inLines(err error, name string, lines []int) error {
	if !hasStatus(err, exitRefused) || !strings.HasPrefix(err.Error(), "items[") {
		return err
	}
	return exit(exitRefused, "%s: %s", name, itemIndex.ReplaceAllStringFunc(err.Error(), func(item string) string {
		if i, err := strconv.Atoi(itemIndex.FindStringSubmatch(item)[1]); err == nil && i < len(lines) {
			return "line " + strconv.Itoa(lines[i])
		}
		return item
	}))
}

func (b *batchCommand) attach(ctx context.Context, c *client) (batchReply, error) {
	path, patch := "/batches/"+url.PathEscape(b.Attach), batches.BatchPatch{Concurrency: b.Concurrency}
	batch, err := call[batches.Batch](ctx, c, http.MethodGet, path, nil)
	if err == nil {
		err = b.findEarlier(ctx, c, batch.value.Arms)
	}
	if err != nil {
		return batch, err
	}
	if b.MaxCostUSD != nil {
		patch.MaxCostUSD = event.JSON(b.MaxCostUSD)
	}
	if patch.Concurrency != nil || patch.MaxCostUSD != nil {
		if batch, err = call[batches.Batch](ctx, c, http.MethodPatch, path, patch); err != nil {
			return batch, err
		}
	}
	switch {
	case b.Retry:
		return call[batches.Batch](ctx, c, http.MethodPost, path+"/retry", nil)
	case b.Resume || b.Standalone:
		return call[batches.Batch](ctx, c, http.MethodPost, path+"/resume", nil)
	default:
		return batch, nil
	}
}
