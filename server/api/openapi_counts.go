package api

import (
	"fmt"

	"github.com/agentvitals/agentvitals/metrics"
)

// A schema is as much of an OpenAPI schema as the declarations need.
type schema struct {
	Ref         string            `json:"$ref,omitempty"`
	Type        string            `json:"type,omitempty"`
	Description string            `json:"description,omitempty"`
	Minimum     *int              `json:"minimum,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	AllOf       []schema          `json:"allOf,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Required    []string          `json:"required,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
}

func reference(name string) schema { return schema{Ref: "#/components/schemas/" + name} }

func enum[T any](description string, values []T) schema {
	s := schema{Type: "string", Description: description}
	for _, value := range values {
		s.Enum = append(s.Enum, fmt.Sprint(value))
	}
	return s
}

// countSchemas returns the schemas that follow from the catalogue of counts. openapi.yaml refers to them by name.
func countSchemas() map[string]schema {
	counts := schema{
		Type:        "object",
		Description: "One agent's counts over a range. A count in not_visible_counts is unknown, whatever its value.",
		Required:    []string{"failure_reasons", "not_visible", "not_visible_counts"},
		Properties: map[string]schema{
			"failure_reasons": {
				AllOf: []schema{reference("FailureReasons")}, Description: "The failed confirmations, by reason.",
			},
			"not_visible": {
				Type: "array", Items: new(reference("LogField")), Description: "The fields that its log cannot show.",
			},
			"not_visible_counts": {
				Type: "array", Items: new(reference("Class")), Description: "The counts that need one of those fields.",
			},
		},
	}
	reasons := schema{
		Type: "object", Description: "Each failure has one reason. A reason with none is left out.",
		Properties: map[string]schema{},
	}
	for _, c := range metrics.AllCounts() {
		number := schema{Type: "integer", Minimum: new(0), Description: c.Help()}
		if c.Reason() != "" {
			reasons.Properties[c.Reason()] = number
		} else {
			counts.Properties[c.String()], counts.Required = number, append(counts.Required, c.String())
		}
	}
	return map[string]schema{
		"Counts":         counts,
		"FailureReasons": reasons,
		"Basis":          enum("What dry runs are taken as a share of.", metrics.Bases()),
		"LogField":       enum("A field that a log may lack.", metrics.AllFields.Each()),
		"Class": enum(`A count that a request can be in. A failure reason has "failed_" before it.`,
			metrics.AllCounts()),
	}
}
