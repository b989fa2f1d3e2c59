package runspec

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// What the systems allow in an environment, less room for the rest of it.
const (
	maxVariable  = 100 << 10
	maxVariables = 512 << 10
)

var (
	notInName = regexp.MustCompile(`[^A-Z0-9_]`)
	// mention finds a variable's name, with any of $ and { } around it.
	mention = regexp.MustCompile(`(?:\$\{?)?\b(ITEM_\w+)\}?`)
)

// Variables returns the data of a checked spec as its commands get it.
func (s Spec) Variables() map[string]string {
	variables, _ := s.variables()
	return variables
}

func variableOf(column string) string {
	return "ITEM_" + notInName.ReplaceAllString(strings.ToUpper(column), "_")
}

// variables also says, by name, why any is left out. The shortest cells go first, so a long one crowds out no other.
func (s Spec) variables() (variables, left map[string]string) {
	cells, _ := CellsOf(s.Data)
	columns := slices.SortedFunc(maps.Keys(cells), func(a, b string) int { return cmp.Or(len(cells[a])-len(cells[b]), strings.Compare(a, b)) })
	variables, left = map[string]string{}, map[string]string{}
	room := maxVariables
	for _, column := range columns {
		name, value := variableOf(column), cells[column]
		other, taken := variables[name]
		room -= len(name) + len(value)
		switch {
		case taken && other != value:
			left[name] = "could mean either of two fields"
		case strings.ContainsRune(value, 0):
			left[name] = "would hold a NUL character"
		case len(name)+len(value) > maxVariable || room < 0:
			left[name] = "is too long: the limits are 100 KiB for a variable and 512 KiB for all. Put the field in a check's file"
		default:
			variables[name] = value
		}
	}
	maps.DeleteFunc(variables, func(name, _ string) bool { return left[name] != "" })
	return variables, left
}

// checkVariables refuses a command that names a variable which has to be left out, or that can only have misspelt a field.
func (s Spec) checkVariables() error {
	mentions := mention.FindAllStringSubmatch(s.Setup, -1)
	for _, c := range s.Checks {
		mentions = append(mentions, mention.FindAllStringSubmatch(c.Command, -1)...)
	}
	if len(mentions) == 0 {
		return nil
	}
	variables, left := s.variables()
	for _, m := range mentions {
		text, name := m[0], m[1]
		if why := left[name]; why != "" {
			return fault.Field("data", "%s %s", name, why)
		}
		if isPlain := text == "${"+name+"}" || strings.TrimSuffix(text, "}") == "$"+name; !isPlain {
			variables[name] = "" // the command sets it, or allows for its lack
		}
	}
	for _, m := range mentions {
		if _, known := variables[m[1]]; !known {
			return fault.Field("data", "there is no field for $%.100[1]s; if it may be missing, write ${%.100[1]s:-}", m[1])
		}
	}
	return nil
}
