// Package dbmeter counts what SQLite does for a test, so that growth can be checked without a clock.
// The driver does not pass on SQLite's counters, so trace.c reads them from the library that it links.
package dbmeter

// void trace_new_connections(void);
import "C"

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/mattn/go-sqlite3" // the library
	"github.com/stretchr/testify/require"
)

// Work is what was done in a database.
type Work struct {
	// Steps counts the instructions of SQLite's virtual machine, of which a row that is visited takes a few.
	Steps int
	// LongestCommit is the most steps of one transaction, and so the longest that another write had to wait.
	LongestCommit int
	PagesWritten  int
	Statements    map[string]Statement // by their text
}

// Statement is the work of one.
type Statement struct{ Runs, Steps int }

// Runs returns how often the statements that begin with prefix ran.
func (w Work) Runs(prefix string) (runs int) {
	for text, s := range w.Statements {
		if strings.HasPrefix(text, prefix) {
			runs += s.Runs
		}
	}
	return runs
}

// Meter counts the work in one database.
type Meter struct {
	mu       sync.Mutex
	work     Work
	inCommit int // the steps of the open transaction
}

var meters sync.Map // by the path of their database

// New returns a meter for the connections to a database that are opened from now on.
func New(t testing.TB, dir, name string) *Meter {
	dir, err := filepath.EvalSymlinks(dir) // as SQLite does
	require.NoError(t, err)
	m, path := &Meter{work: Work{Statements: map[string]Statement{}}}, filepath.Join(dir, name)
	meters.Store(path, m)
	t.Cleanup(func() { meters.Delete(path) })
	C.trace_new_connections()
	return m
}

// Take returns the work since it was last called.
func (m *Meter) Take() Work {
	m.mu.Lock()
	defer m.mu.Unlock()
	work := m.work
	m.work = Work{Statements: map[string]Statement{}}
	return work
}

//export isMetered
func isMetered(path *C.char) bool {
	_, found := meters.Load(C.GoString(path))
	return found
}

//export statementEnded
func statementEnded(path, sql *C.char, steps, pagesWritten C.int, inTransaction bool) {
	found, ok := meters.Load(C.GoString(path))
	if !ok {
		return
	}
	m, text := found.(*Meter), C.GoString(sql)
	m.mu.Lock()
	defer m.mu.Unlock()
	w := &m.work
	w.Steps += int(steps)
	w.PagesWritten += int(pagesWritten)
	w.Statements[text] = Statement{w.Statements[text].Runs + 1, w.Statements[text].Steps + int(steps)}
	if strings.HasPrefix(text, "BEGIN") {
		m.inCommit = 0
	} else if inTransaction {
		m.inCommit += int(steps)
		w.LongestCommit = max(w.LongestCommit, m.inCommit)
	}
}
