package config

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

const profilesKey = "agents"

var (
	profileName  = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,63}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// Profile is an [agents.NAME] table: a new agent, or changes to a built-in one.
type Profile struct {
	Name    string
	Driver  string
	Command string
	Args    []string
	Env     map[string]string
	Prices  *Prices

	file *file
}

// maxPrice is a dollar for each token.
const maxPrice = 1_000_000

// Prices are in US dollars for a million tokens.
type Prices struct {
	Input      float64
	Output     float64
	CacheRead  float64
	CacheWrite float64
}

// Mistake returns an error about one of the profile's keys, with its place in the file.
func (p Profile) Mistake(key, format string, args ...any) error {
	if p.file == nil {
		return fmt.Errorf("%s.%s.%s: %s", profilesKey, p.Name, key, fmt.Sprintf(format, args...))
	}
	return p.file.mistake([]string{profilesKey, p.Name, key}, format, args...)
}

// LoadProfiles returns the profiles in a config file, or none if path is empty.
func LoadProfiles(path string) ([]Profile, error) {
	if path == "" {
		return nil, nil
	}
	f, err := readFile(absolute(path))
	if err != nil {
		return nil, err
	}
	profiles := f.profiles()
	return profiles, f.err()
}

// entry is a value in the file. Reading it as the wrong type records a mistake.
type entry struct {
	file  *file
	key   []string
	value any
}

func (e entry) name() string { return e.key[len(e.key)-1] }

func (e entry) reject(format string, args ...any) { e.file.reject(e.key, format, args...) }

// table returns a table's entries in the file's order.
func (e entry) table() []entry {
	table, ok := e.value.(map[string]any)
	if !ok {
		e.reject("must be a table")
	}
	var entries []entry
	for name, value := range table {
		entries = append(entries, entry{e.file, append(slices.Clone(e.key), name), value})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(e.file.line(a.key), e.file.line(b.key)), cmp.Compare(a.name(), b.name()))
	})
	return entries
}

// text returns a string, in which a leading ~/ stands for the home directory.
func (e entry) text() string {
	text, ok := e.value.(string)
	switch {
	case !ok:
		e.reject("must be a string, in quotes")
	case strings.ContainsRune(text, 0):
		e.reject("cannot hold a NUL character")
	}
	return expandHome(text)
}

func (e entry) texts() []string {
	list, ok := e.value.([]any)
	if !ok {
		e.reject(`must be a list of strings, such as ["--flag", "value"]`)
	}
	var texts []string
	for _, value := range list {
		texts = append(texts, entry{e.file, e.key, value}.text())
	}
	return texts
}

func (e entry) price() float64 {
	price, ok := e.value.(float64)
	if whole, isWhole := e.value.(int64); isWhole {
		price, ok = float64(whole), true
	}
	if !ok || price < 0 || price > maxPrice || math.IsNaN(price) {
		e.reject("must be a number of dollars for a million tokens, from 0 to %d", maxPrice)
	}
	return price
}

func (f *file) profiles() []Profile {
	value, ok := f.document[profilesKey]
	if !ok {
		return nil
	}
	var profiles []Profile
	for _, e := range (entry{f, []string{profilesKey}, value}).table() {
		profiles = append(profiles, e.profile())
	}
	return profiles
}

func (e entry) profile() Profile {
	profile := Profile{Name: e.name(), file: e.file}
	if !profileName.MatchString(profile.Name) {
		e.reject("a name is up to 64 letters, digits, dots, dashes and underscores")
	}
	for _, field := range e.table() {
		switch field.name() {
		case "driver":
			profile.Driver = field.text()
		case "command":
			if profile.Command = field.text(); strings.Contains(profile.Command, "/") {
				profile.Command = e.file.resolve(profile.Command)
			}
		case "args":
			profile.Args = field.texts()
		case "env":
			profile.Env = field.environment()
		case "prices":
			profile.Prices = field.prices()
		default:
			field.reject("unknown key; a profile has driver, command, args, env and prices, and settings go above the first table")
		}
	}
	return profile
}

func (e entry) environment() map[string]string {
	env := map[string]string{}
	for _, variable := range e.table() {
		if !variableName.MatchString(variable.name()) {
			variable.reject("is not the name of a variable")
		}
		env[variable.name()] = variable.text()
	}
	return env
}

// prices reads a table of prices. Cached tokens cost as much as input unless it says otherwise.
func (e entry) prices() *Prices {
	given := map[string]float64{}
	for _, field := range e.table() {
		name := strings.ReplaceAll(field.name(), "-", "_")
		if !slices.Contains([]string{"input", "output", "cache_read", "cache_write"}, name) {
			field.reject("unknown price; there are input, output, cache_read and cache_write")
			continue
		}
		given[name] = field.price()
	}
	for _, name := range []string{"input", "output"} {
		if _, ok := given[name]; !ok {
			e.reject("needs a price for %s", name)
		}
	}
	for _, name := range []string{"cache_read", "cache_write"} {
		if _, ok := given[name]; !ok {
			given[name] = given["input"]
		}
	}
	return &Prices{Input: given["input"], Output: given["output"], CacheRead: given["cache_read"], CacheWrite: given["cache_write"]}
}
