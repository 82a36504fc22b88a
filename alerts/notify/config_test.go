package notify

import (
	"errors"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/internal/strictyaml"
)

func load(text string) (Config, error) {
	config := DefaultConfig()
	if err := strictyaml.Unmarshal("f", []byte(text), &config); err != nil {
		return config, err
	}
	return config, errors.Join(config.Validate(), config.CheckSecrets())
}

func TestAMistakeIsNamedWithoutQuotingASecret(t *testing.T) {
	const hook = "name: ops, url: 'https://hooks.example/PRIVATE'"
	const mail = "name: ops, type: email, from: a@b.example, to: [c@b.example]"
	for receivers, want := range map[string]string{
		"{url: PRIVATE}":                                      "receivers[0]: give it a name",
		"{" + hook + "}, {" + hook + "}":                      `two receivers are named "ops"`,
		"{name: ops}":                                         `receiver "ops": its url is missing`,
		"{name: ops, url: 'hooks.example/PRIVATE'}":           "not an address such as",
		"{name: ops, url: 'https://PRIVATE:%zz@x'}":           "not an address such as",
		"{name: ops, url: 'https://hooks.slack.com/PRIVATE'}": "type: slack",
		"{name: ops, url: {env: PRIVATE}}":                    "url: the environment variable that it names is not set",
		"{" + hook + ", type: pigeon}":                        `type "pigeon" is not`,
		"{" + hook + ", to: [a@b.example]}":                   "from and to need type: email",
		"{" + mail + ", url: 'https://PRIVATE'}":              "the schemes are smtp",
		"{" + mail + ", url: 'smtp://PRIVATE@x'}":             "give both a user",
		"{" + mail + ", url: 'smtp+insecure://a:PRIVATE@x'}":  "in clear",
		"{" + mail + ", url: 'smtp://x', ca: PRIVATE.pem}":    "write ca: {file: PATH}",
		"{name: ops, type: email, from: a@b.example}":         "give its recipients",
		"{" + hook + ", secret: PRIVATE!}":                    "its secret is not whsec_ followed by base64",
		"{" + hook + `, token: "PRIVATE\nx"}`:                 "its token must be one line",
		"{" + hook + ", type: slack, secret: PRIVATE}":        "type slack takes no secret",
		"{name: ops, type: pagerduty, routing_key: PRIVATE}":  "32 characters",
		"{" + hook + ", min_severity: high}":                  `min_severity "high" is not`,
		"{" + hook + ", max_alerts: -1}":                      "max_alerts is -1",
		"{" + hook + ", type: alertmanager, reports: true}":   "type alertmanager takes no reports",
	} {
		_, err := load("receivers: [" + receivers + "]")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "PRIVATE") {
			t.Errorf("%s: got %v, want %q", receivers, err, want)
		}
	}
}

func TestTheWebhookFlagsAddAReceiver(t *testing.T) {
	same(t, 0, len(DefaultConfig().WithWebhook("", "").Receivers))
	config := DefaultConfig().WithWebhook("https://hooks.example/abc", signingSecret)
	if err := config.Validate(); err != nil || config.Receivers[0].Secret.Reveal() != signingSecret {
		t.Errorf("got %+v, %v", config.Receivers, err)
	}
	if DefaultConfig().WithWebhook("", signingSecret).Validate() == nil {
		t.Error("a secret without a URL was accepted")
	}
}

func TestOwnerAndVendorEachComeFromTheFirstLabelThatGivesOne(t *testing.T) {
	config, err := load(`
labels:
  - {agent_id: acme/*, vendor: Acme}
  - {service: billing, owner: team-billing}
  - {owner: platform, vendor: in-house}`)
	if err != nil {
		t.Fatal(err)
	}
	for agent, want := range map[[2]string][2]string{
		{"billing", "acme/sync"}: {"team-billing", "Acme"},
		{"search", "acme/sync"}:  {"platform", "Acme"},
		{"billing", "other"}:     {"team-billing", "in-house"},
	} {
		owner, vendor := config.Ownership(agent[0], agent[1])
		same(t, want, [2]string{owner, vendor})
	}
}
