package batches

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/belay/belay/internal/event"
)

// junitSuite has all that Ant's schema requires, and nothing that Jenkins's refuses.
type junitSuite struct {
	Name      string `xml:"name,attr"`
	Package   string `xml:"package,attr"`
	ID        int    `xml:"id,attr"`
	Timestamp string `xml:"timestamp,attr"`
	Hostname  string `xml:"hostname,attr"`
	Tests     int    `xml:"tests,attr"`
	Failures  int    `xml:"failures,attr"`
	Errors    int    `xml:"errors,attr"`
	Skipped   int    `xml:"skipped,attr"`
	Time      string `xml:"time,attr"`

	Properties struct{}   `xml:"properties"`
	Cases      junitCases `xml:"testcase"`
	Out        string     `xml:"system-out"`
	Err        string     `xml:"system-err"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Skipped *struct{}     `xml:"skipped"`
	Error   *junitProblem `xml:"error"`
	Failure *junitProblem `xml:"failure"`
}

type junitProblem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// junitCases visits a suite's cases, so that no more than one is in memory.
type junitCases func(visit func(junitCase, float64) error) error

func (cases junitCases) MarshalXML(out *xml.Encoder, start xml.StartElement) error {
	return cases(func(c junitCase, _ float64) error { return out.EncodeElement(c, start) })
}

// WriteJUnit writes a batch as JUnit XML: a suite for each arm, and a case for each trial.
func (m *Manager) WriteJUnit(out io.Writer, b *Batch) error {
	l, err := loadLayout(m.env.DB.Read, b.ID)
	if err != nil {
		return err
	}
	var suites []junitSuite
	for i, arm := range l.Arms {
		suite := junitSuite{
			Name: arm.Name, Package: cmp.Or(b.Name, b.ID), ID: i, Timestamp: b.CreatedAt.UTC().Format("2006-01-02T15:04:05"), Hostname: "localhost",
			Cases: m.casesOf(b, l, i),
		}
		if err := suite.count(); err != nil {
			return err
		}
		suites = append(suites, suite)
	}
	_, err = io.WriteString(out, xml.Header)
	encoder := xml.NewEncoder(out)
	encoder.Indent("", "  ")
	return errors.Join(err, encoder.Encode(struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}{Suites: suites}))
}

func (s *junitSuite) count() error {
	var total float64
	err := s.Cases(func(c junitCase, took float64) error {
		s.Tests++
		total += took
		switch {
		case c.Skipped != nil:
			s.Skipped++
		case c.Error != nil:
			s.Errors++
		case c.Failure != nil:
			s.Failures++
		}
		return nil
	})
	s.Time = seconds(total)
	return err
}

func seconds(amount float64) string { return fmt.Sprintf("%.3f", amount) }

func (m *Manager) casesOf(b *Batch, l layout, arm int) junitCases {
	return func(visit func(junitCase, float64) error) error {
		for row, err := range m.everyRow(b, l) {
			if err != nil {
				return err
			}
			if l.at(row.Item).arm != arm {
				continue
			}
			result, err := m.resultOf(row, l, false)
			if err != nil {
				return err
			}
			took := *cmp.Or(result.Duration, new(0.0))
			c := caseOf(result, b.Graded)
			c.Time = seconds(took)
			if l.Repeats > 1 {
				c.Name += fmt.Sprintf(" #%d", result.Repeat)
			}
			if err := visit(c, took); err != nil {
				return err
			}
		}
		return nil
	}
}

// caseOf makes a failure of a trial that failed, and an error of one that should have had a verdict or, with no checks, was not ok.
func caseOf(result ItemResult, graded bool) junitCase {
	c := junitCase{Name: result.Key, Class: result.Arm}
	switch {
	case result.Status == itemQueued || result.Status == itemRunning:
		c.Skipped = &struct{}{}
	case result.Verdict != nil && *result.Verdict == event.Fail:
		c.Failure = problemOf(result, "failed")
	case result.Verdict == nil && (graded || result.Error != nil):
		c.Error = problemOf(result, "ungraded")
	}
	return c
}

func problemOf(result ItemResult, kind string) *junitProblem {
	var names, outputs []string
	for _, check := range result.Checks {
		if check.Passed == nil || !*check.Passed {
			names, outputs = append(names, check.Name), append(outputs, check.Name+": "+check.Output)
		}
	}
	problem := &junitProblem{Type: kind, Message: "It has no verdict.", Text: strings.Join(outputs, "\n")}
	if result.Error != nil {
		problem.Type, problem.Message = result.Error.Code, result.Error.Message
	} else if names != nil {
		problem.Message = "Not passed: check " + strings.Join(names, ", ")
	}
	return problem
}
