package api

import (
	"fmt"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/agentvitals/agentvitals/metrics"
)

func reference(name string) *openapi3.SchemaRef {
	return &openapi3.SchemaRef{Ref: "#/components/schemas/" + name}
}

func described(description string, s *openapi3.Schema) *openapi3.SchemaRef {
	s.Description = description
	return s.NewRef()
}

func enum[T any](description string, values []T) *openapi3.SchemaRef {
	s := openapi3.NewStringSchema()
	for _, value := range values {
		s.Enum = append(s.Enum, fmt.Sprint(value))
	}
	return described(description, s)
}

func listOf(name string) *openapi3.Schema {
	s := openapi3.NewArraySchema()
	s.Items = reference(name)
	return s
}

// countSchemas returns the schemas that follow from the catalogue of counts. openapi.yaml refers to them by name.
func countSchemas() openapi3.Schemas {
	counts, reasons := openapi3.NewObjectSchema(), openapi3.NewObjectSchema()
	counts.Required = []string{"failure_reasons", "not_visible", "not_visible_counts"}
	counts.Properties = openapi3.Schemas{
		"failure_reasons": described("The failed confirmations, by reason.",
			&openapi3.Schema{AllOf: openapi3.SchemaRefs{reference("FailureReasons")}}),
		"not_visible":        described("The fields that its log cannot show.", listOf("LogField")),
		"not_visible_counts": described("The counts that need one of those fields.", listOf("Class")),
	}
	for _, c := range metrics.AllCounts() {
		number := described(c.Help(), openapi3.NewIntegerSchema().WithMin(0))
		if c.Reason() != "" {
			reasons.Properties[c.Reason()] = number
		} else {
			counts.Properties[c.String()], counts.Required = number, append(counts.Required, c.String())
		}
	}
	return openapi3.Schemas{
		"Counts": described(
			"One agent's counts over a range. A count in not_visible_counts is unknown, whatever its value.", counts),
		"FailureReasons": described("Each failure has one reason. A reason with none is left out.", reasons),
		"Basis":          enum("What dry runs are taken as a share of.", metrics.Bases()),
		"LogField":       enum("A field that a log may lack.", metrics.AllFields.Each()),
		"Class": enum(`A count that a request can be in. A failure reason has "failed_" before it.`,
			metrics.AllCounts()),
	}
}
