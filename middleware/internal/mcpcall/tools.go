package mcpcall

import (
	"encoding/json"
	"slices"

	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/internal/arguments"
)

const maxTools = 10_000

type toolKey struct{ endpoint, name string }

// A tool is what a server's list says of one.
type tool struct {
	effect     middleware.Effect // empty if it does not say
	idempotent bool
	// ignoresDryRun means that its schema has no argument for a dry run. Most servers drop an
	// argument that they do not know, so an agent that makes one up has made a real call.
	ignoresDryRun   bool
	dryRunByDefault bool
}

type listedTool struct {
	Name        string `json:"name"`
	Annotations struct {
		ReadOnly    bool  `json:"readOnlyHint"`
		Destructive *bool `json:"destructiveHint"`
		Idempotent  bool  `json:"idempotentHint"`
	} `json:"annotations"`
	InputSchema struct {
		Properties map[string]struct {
			Default any `json:"default"`
		} `json:"properties"`
	} `json:"inputSchema"`
}

// Learn takes the result of tools/list at an endpoint, in JSON.
func (o *Observer) Learn(endpoint string, result []byte) {
	var list struct {
		Tools []listedTool `json:"tools"`
	}
	_ = json.Unmarshal(result, &list) // it passes over a value of another type, such as the schema `true`
	for _, listed := range list.Tools {
		o.tools.Add(toolKey{endpoint, listed.Name}, o.understand(listed))
	}
}

// Knows reports whether a tool has been listed.
func (o *Observer) Knows(endpoint, name string) bool {
	return o.tools.Contains(toolKey{endpoint, name})
}

// understand goes only by hints that are stated. By MCP's defaults, every tool with none would be destructive.
func (o *Observer) understand(listed listedTool) tool {
	hints, properties := listed.Annotations, listed.InputSchema.Properties
	t := tool{idempotent: hints.Idempotent, ignoresDryRun: properties != nil}
	switch {
	case hints.ReadOnly:
		t.effect = middleware.Read
	case hints.Destructive == nil:
	case *hints.Destructive:
		t.effect = middleware.Destructive
	default:
		t.effect = middleware.Write
	}
	for name, property := range properties {
		if isDryRun := slices.Contains(o.names.DryRun, name); isDryRun || name == arguments.Wrapper {
			t.ignoresDryRun = false
			t.dryRunByDefault = t.dryRunByDefault || isDryRun && property.Default == true
		}
	}
	return t
}

// dryRun takes what a call's arguments ask for, if anything, and returns what the tool makes of it.
func (t tool) dryRun(asked *bool) *bool {
	switch {
	case t.ignoresDryRun:
		return nil
	case asked == nil && t.dryRunByDefault:
		return new(true)
	}
	return asked
}
