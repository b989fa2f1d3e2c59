package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/runspec"
)

// shownKeys is how many of the items that got better or worse the summary names.
const shownKeys = 10

// Trials is the flags that say how each item is run and checked.
type Trials struct {
	Arm        []string `sep:"none" placeholder:"AGENT[:MODEL]" help:"Run every item on this too. Repeat it to compare."`
	Repeats    *int     `placeholder:"N" help:"Run each item this many times in each arm."`
	Check      []string `sep:"none" placeholder:"COMMAND" help:"A shell command that must exit 0 afterwards. It gets the answer on stdin, and each cell as $ITEM_COLUMN."`
	CheckFile  []string `sep:"none" placeholder:"PATH=TEMPLATE" help:"Write this file for the checks, once the agent has gone."`
	Judge      []string `sep:"none" placeholder:"RUBRIC" help:"Have another run grade the work by this. It may hold {{column}}."`
	JudgeAgent string   `placeholder:"AGENT[:MODEL]" help:"Who judges (default: each arm judges itself)."`
}

func (t Trials) anySet() bool { return !reflect.ValueOf(t).IsZero() }

func (t Trials) arms() (arms []batches.Arm) {
	for _, name := range t.Arm {
		agent, model := agentAndModel(name)
		arms = append(arms, batches.Arm{Name: name, Spec: runspec.Spec{Agent: agent, Model: model}})
	}
	return arms
}

// agentAndModel reads AGENT[:MODEL]. A model's own name may hold colons.
func agentAndModel(flag string) (agent, model string) {
	agent, model, _ = strings.Cut(flag, ":")
	return agent, model
}

func (t Trials) checks() (checks []runspec.Check, err error) {
	if t.JudgeAgent != "" && len(t.Judge) == 0 {
		return nil, exit(exitRefused, "--judge-agent goes with --judge")
	}
	var files map[string]string
	if len(t.CheckFile) > 0 {
		files = map[string]string{}
	}
	for _, flag := range t.CheckFile {
		path, template, found := strings.Cut(flag, "=")
		if _, twice := files[path]; !found || twice || len(t.Check) == 0 {
			return nil, exit(exitRefused, "--check-file takes PATH=TEMPLATE, once for each path, and goes with --check")
		}
		files[path] = template
	}
	for _, command := range t.Check {
		checks = append(checks, runspec.Check{Name: oneLine(command, 60), Command: command, Files: files, Template: true})
	}
	agent, model := agentAndModel(t.JudgeAgent)
	for _, rubric := range t.Judge {
		checks = append(checks, runspec.Check{Name: "judge", Judge: &runspec.Judge{Rubric: rubric, Agent: agent, Model: model}, Template: true})
	}
	return checks, nil
}

// Verdicts is the flags that say what to make of a batch's report.
type Verdicts struct {
	MinPass *float64 `placeholder:"RATE" help:"Exit 1 if an arm's pass rate is below this, from 0 to 1, and 5 if nothing in it could be graded."`
	Against string   `placeholder:"BATCH" help:"Compare with an earlier batch, item by item."`
}

func (v Verdicts) checkRate() error {
	if v.MinPass != nil && !(*v.MinPass >= 0 && *v.MinPass <= 1) {
		return exit(exitRefused, "--min-pass must be from 0 to 1, as in 0.8")
	}
	return nil
}

// findEarlier refuses a comparison with a batch that is not there, or has none of these arms, before anything is spent.
func (v Verdicts) findEarlier(ctx context.Context, c *client, arms []string) error {
	if v.Against == "" {
		return nil
	}
	earlier, err := call[batches.Batch](ctx, c, http.MethodGet, "/batches/"+url.PathEscape(v.Against), nil)
	if err != nil {
		return err
	}
	if err := earlier.value.CheckComparable(arms); err != nil {
		return refused(err)
	}
	return nil
}

// summarise prints a batch's report for a person, and returns it.
func (v Verdicts) summarise(ctx context.Context, c *client, batchID string) (report batches.BatchReport, err error) {
	reply, err := call[batches.BatchReport](ctx, c, http.MethodGet, "/batches/"+batchID+"/report?against="+url.QueryEscape(v.Against), nil)
	if err != nil {
		return report, err
	}
	report = reply.value
	rows := [][]string{{"ARM", "PASSED", "RATE", "95% INTERVAL", "PASS@K", "UNGRADED", "COST", "PER PASS", "JUDGES", "TIME"}}
	for _, arm := range report.Arms {
		rows = append(rows, armRow(arm))
	}
	if err := writeTable(os.Stderr, rows); err != nil {
		return report, err
	}
	for _, comparison := range report.Comparisons {
		note("%s", describeComparison(comparison))
	}
	return report, nil
}

func armRow(arm batches.ArmReport) []string {
	rate, interval, atK, took := "-", "-", "-", "-"
	if arm.PassRate != nil {
		rate, interval = percent(*arm.PassRate), percent(arm.Interval[0])+" to "+percent(arm.Interval[1])
		took = time.Duration(*arm.MeanDuration * float64(time.Second)).Round(100 * time.Millisecond).String()
	}
	if k := len(arm.PassAtK); k > 1 {
		atK = fmt.Sprintf("%s @%d", percent(arm.PassAtK[strconv.Itoa(k)]), k)
	}
	judges := &arm.JudgeCostUSD
	if arm.JudgeCostUSD == 0 {
		judges = nil
	}
	cost := func(amount *float64) string { return dollars(event.Usage{CostUSD: amount}) }
	return []string{
		arm.Name, fmt.Sprintf("%d of %d", arm.Passes, arm.Trials), rate, interval, atK, strconv.Itoa(arm.Ungraded),
		cost(arm.CostUSD), cost(arm.CostPerPassUSD), cost(judges), took,
	}
}

func percent(rate float64) string { return fmt.Sprintf("%.1f%%", 100*rate) }

func describeComparison(c *batches.Comparison) string {
	pair := c.B + " against " + c.A
	if c.Against != "" {
		pair += " of batch " + c.Against
	}
	if c.Difference == nil {
		return pair + ": no item was graded in both."
	}
	finding := "within the noise"
	if !c.WithinNoise {
		finding = "more than noise"
	}
	text := fmt.Sprintf("%s: %+.1f points (%+.1f to %+.1f) on %d items, which is %s.",
		pair, 100**c.Difference, 100*c.Interval[0], 100*c.Interval[1], c.Items, finding)
	return text + listKeys("Better", c.Better) + listKeys("Worse", c.Worse)
}

func listKeys(label string, keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	text := "\n  " + label + ": " + oneLine(strings.Join(keys[:min(len(keys), shownKeys)], ", "), 400)
	if len(keys) > shownKeys {
		text += fmt.Sprintf(", and %d more", len(keys)-shownKeys)
	}
	return text
}

// checkMinPass returns the exit status for --min-pass.
func (v Verdicts) checkMinPass(report batches.BatchReport) (err error) {
	for _, arm := range report.Arms {
		if arm.PassRate == nil {
			return exit(exitUngraded, "nothing could be graded in the arm %s, so --min-pass is not met", arm.Name)
		}
		if *arm.PassRate < *v.MinPass && err == nil {
			err = exit(exitFailed, "the arm %s passed %s, and --min-pass is %s", arm.Name, percent(*arm.PassRate), percent(*v.MinPass))
		}
	}
	return err
}
