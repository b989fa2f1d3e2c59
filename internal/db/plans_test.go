package db_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
)

// smallTables do not grow with history, so that any statement may read them whole.
var smallTables = map[string]string{
	"blocks_to_upgrade":   "one row",
	"cluster_certificate": "one row",
	"identity":            "one row",
	"sqlite_sequence":     "a row for each table",
	"workers":             "a row for each machine",
	"webhooks":            "at most 20",
	"limits":              "only those that hold now",
	"limit_windows":       "a few for each account",
	"staged":              "only the forks under way",
	"rewinds_under_way":   "only those under way",
	"sweeps":              "only those under way",
	"project_rules":       "at most 10,000, and read whole only when a person asks",
}

// allowedScans are the other steps that read a table or an index from its beginning, by function.
var allowedScans = map[string]string{
	"blocks.Unsettled: SCAN blocks USING INDEX blocks_unsettled":                 "live blocks only",
	"placement.UnsettledIn: SCAN blocks USING INDEX blocks_unsettled":            "live blocks only",
	"placement.Recover: SCAN workspaces USING COVERING INDEX workspaces_opening": "only those that are being made",
	"turnfiles.Recover: SCAN turn_files USING INDEX turn_files_open":             "running turns only",
	"turnfiles.OnTurnsPurged: SCAN other USING INDEX turn_files_open":            "running turns only",
	"setup.freePort: SCAN setups":                                                "only once every range of ports is taken",
	"blocks.purgeSome: SCAN trash":                                               "it takes the first few",
	"filestore.removeSome: SCAN unindex":                                         "it takes the first few",
	"batches.Recover: SCAN batches":                                              "once at start-up, and a row is a whole batch",
	"blocks.WorkingIn: SCAN blocks":                                              "deprecated, and not called",
}

// builtAtRunTime are the functions with a statement that cannot be read from their source.
var builtAtRunTime = map[string]string{
	"blocks.List":        "counted in TestAListReadsOnlyItsPage",
	"placement.Preview":  "counted in TestADeleteReadsNoOtherBlock",
	"placement.removals": "counted in TestADeleteReadsNoOtherBlock",
	"placement.Decide":   "counted in TestADeleteReadsNoOtherBlock",
	"placement.Pin":      "counted in TestADeleteReadsNoOtherBlock",
	"batches.nextItem":   "it names its index",
	"batches.itemRows":   "a page of one batch, by its key",
	"usage.addUp":        "a report reads its whole period, by ledger_by_time",
	"db.inspect":         "a row for each migration",
}

// A statement that reads a whole table takes longer with every block that there has ever been.
// If this fails, give yours an index, or list it above with the reason why it needs none.
func TestNoStatementReadsAWholeTable(t *testing.T) {
	database, scans, unread := dbtest.Open(t), map[string]bool{}, map[string]bool{}
	statements := findStatements(t, "../..")
	require.Greater(t, len(statements), 200, "the statements were not found")
	for _, s := range statements {
		if strings.Contains(s.text, unknown) {
			unread[s.function] = true
			continue
		}
		plan, err := explain(database, s.text)
		if err != nil && strings.HasPrefix(s.function, "filestore.") && strings.Contains(err.Error(), "no such table") {
			continue // it is for search.db
		}
		require.NoError(t, err, "%s: %s", s.function, s.text)
		for _, step := range plan {
			if readsWhole(step, plan) {
				scans[s.function+": "+step] = true
			}
		}
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(allowedScans)), slices.Collect(maps.Keys(scans)))
	assert.ElementsMatch(t, slices.Collect(maps.Keys(builtAtRunTime)), slices.Collect(maps.Keys(unread)))
}

func explain(database *db.DB, statement string) (plan []string, err error) {
	var rows []struct {
		ID, Parent, NotUsed int
		Detail              string
	}
	err = database.Read.Select(&rows, `EXPLAIN QUERY PLAN `+statement, make([]any, 32)...) // more arguments than any has
	for _, row := range rows {
		plan = append(plan, row.Detail)
	}
	return plan, err
}

var scan = regexp.MustCompile(`^SCAN (\w+)`)

func readsWhole(step string, plan []string) bool {
	found := scan.FindStringSubmatch(step)
	if found == nil {
		return strings.Contains(step, "AUTOMATIC")
	}
	name := found[1]
	isStored := name != "CONSTANT" && !strings.Contains(step, "VIRTUAL TABLE") &&
		!slices.Contains(plan, "CO-ROUTINE "+name) && !slices.Contains(plan, "MATERIALIZE "+name)
	return isStored && smallTables[name] == ""
}
