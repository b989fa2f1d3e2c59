package pi

import (
	"slices"

	"github.com/tidwall/gjson"
)

// efforts returns Pi's levels of thinking, from the least.
func efforts() []string { return []string{"off", "minimal", "low", "medium", "high", "xhigh", "max"} }

// EffortsOf returns the levels of a model in Pi's list. Its map has null for one that it lacks, and must name the top two.
func EffortsOf(model gjson.Result) []string {
	if !model.Get("reasoning").Bool() {
		return []string{"off"}
	}
	return slices.DeleteFunc(efforts(), func(level string) bool {
		if mapped := model.Get("thinkingLevelMap." + level); mapped.Exists() {
			return mapped.Type == gjson.Null
		}
		return level == "xhigh" || level == "max"
	})
}
