package api

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/server/runbook"
)

// ruleSchemas returns the schemas that follow from the rules' declarations. openapi.yaml refers to them by name.
func ruleSchemas() openapi3.Schemas {
	settings := settingSchema(reflect.ValueOf(rules.DefaultPolicy().Rules))
	for _, rule := range rules.All() {
		settings.Properties[string(rule.Name)].Value.Description = rule.Title + ". " + rule.Runbook.Meaning
	}
	return openapi3.Schemas{
		"Rule":   enum("Something that can be wrong. /runbook explains each.", runbook.Names()),
		"Status": enum("An agent's worst flag, or why it has none.", alerts.Statuses()),
		"Phase": enum("How far along an agent is, by its age or a pin. It decides the healthy dry-run share.",
			rules.Phases()),
		"Severity": enum("Chance or habit could explain a notice, a warning is unlikely to be chance, "+
			"and critical is fit to wake someone.", rules.Severities()),
		"RuleSettings": described("Each rule's settings, under their keys in the configuration.", settings),
	}
}

// settingSchema describes a setting, or a struct of them, by its default.
func settingSchema(value reflect.Value) *openapi3.Schema {
	written, _ := json.Marshal(value.Interface()) // a default can be written
	switch {
	case written[0] == '"':
		return openapi3.NewStringSchema()
	case value.Kind() == reflect.Bool:
		return openapi3.NewBoolSchema()
	case value.CanFloat():
		return openapi3.NewFloat64Schema()
	case value.CanInt() || value.CanUint():
		return openapi3.NewIntegerSchema()
	}
	object := openapi3.NewObjectSchema()
	for _, field := range reflect.VisibleFields(value.Type()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			setting := value.FieldByIndex(field.Index)
			fallback, _ := json.Marshal(setting.Interface())
			object.Properties[key] = described(fmt.Sprintf("By default %s.", fallback), settingSchema(setting))
			object.Required = append(object.Required, key)
		}
	}
	return object
}
