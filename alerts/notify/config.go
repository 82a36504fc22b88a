package notify

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/internal/secret"
)

// Config says who hears of which alerts.
type Config struct {
	Receivers []Receiver `yaml:"receivers"`
	Labels    []Label    `yaml:"labels"`
	// GiveUpAfter is how long a message that cannot be delivered is kept and tried.
	GiveUpAfter model.Duration `yaml:"delivery_give_up_after"`
	Digest      DigestSchedule `yaml:"digest"`
}

// Receiver is a place to which notifications go.
type Receiver struct {
	Name string `yaml:"name"`
	Type string `yaml:"type"` // "webhook" if empty

	URL        secret.Secret `yaml:"url"`
	Secret     secret.Secret `yaml:"secret"`      // webhook: the signing secrets, separated by spaces
	Token      secret.Secret `yaml:"token"`       // webhook and alertmanager: a bearer token
	RoutingKey secret.Secret `yaml:"routing_key"` // pagerduty
	Password   secret.Secret `yaml:"password"`    // email: of the user in the URL
	CA         secret.Secret `yaml:"ca"`          // email: the authorities to trust, in PEM

	From string   `yaml:"from"` // email
	To   []string `yaml:"to"`   // email

	Service     string   `yaml:"service"`  // a pattern
	AgentID     string   `yaml:"agent_id"` // a pattern
	Rules       []string `yaml:"rules"`    // patterns, of which one must match; none for every rule
	MinSeverity string   `yaml:"min_severity"`
	// MaxAlerts is the most alerts in one message; 0 is as many as fit.
	MaxAlerts int `yaml:"max_alerts"`
	// Reports and Digest say whether it gets those. wantsReports and wantsDigest have the defaults.
	Reports *bool `yaml:"reports"`
	Digest  *bool `yaml:"digest"`
}

// Label says who answers for the agents that match its patterns.
type Label struct {
	Service string `yaml:"service"`
	AgentID string `yaml:"agent_id"`
	Owner   string `yaml:"owner"`
	Vendor  string `yaml:"vendor"`
}

// DefaultConfig has no receivers.
func DefaultConfig() Config {
	return Config{GiveUpAfter: model.Duration(72 * time.Hour), Digest: DigestSchedule{At: "09:00", TimeZone: "UTC"}}
}

// WithWebhook returns c with the receiver of --webhook, which is named "webhook",
// or c itself if both arguments are empty. Validate the result.
func (c Config) WithWebhook(url, signingSecret string) Config {
	if url != "" || signingSecret != "" {
		c.Receivers = append(slices.Clip(c.Receivers),
			Receiver{Name: "webhook", URL: secret.New(url), Secret: secret.New(signingSecret)})
	}
	return c
}

// Ownership returns an agent's owner and vendor, each from the first matching label that gives one.
func (c Config) Ownership(service, agentID string) (owner, vendor string) {
	for _, l := range c.Labels {
		if pattern.Match(l.Service, service) && pattern.Match(l.AgentID, agentID) {
			owner, vendor = cmp.Or(owner, l.Owner), cmp.Or(vendor, l.Vendor)
		}
	}
	return owner, vendor
}

var receiverName = regexp.MustCompile(`^[\pL\pN][\pL\pN _.-]*$`)

// CheckSecrets reports the first secret that could not be read.
func (c Config) CheckSecrets() error {
	for _, r := range c.Receivers {
		for _, s := range r.secrets() {
			if s.Err() != nil {
				return fmt.Errorf("receiver %q: %s: %w", r.Name, s.key, s.Err())
			}
		}
	}
	return nil
}

// Validate reports the first mistake in c, and passes over secrets that could not be read. Its errors quote none.
func (c Config) Validate() error {
	if c.GiveUpAfter < model.Duration(time.Minute) || c.GiveUpAfter > model.Duration(30*24*time.Hour) {
		return fmt.Errorf("delivery_give_up_after is %s; give from 1m to 30d", c.GiveUpAfter)
	}
	if err := c.Digest.validate(); err != nil {
		return fmt.Errorf("digest: %w", err)
	}
	for i, r := range c.Receivers {
		if !receiverName.MatchString(r.Name) || utf8.RuneCountInString(r.Name) > 64 {
			return fmt.Errorf("receivers[%d]: give it a name of up to 64 letters, digits, spaces, "+
				"dots, dashes and underscores", i)
		}
		if slices.ContainsFunc(c.Receivers[:i], func(other Receiver) bool { return other.Name == r.Name }) {
			return fmt.Errorf("two receivers are named %q; rename one (--webhook adds one named \"webhook\")", r.Name)
		}
		if err := r.withDefaults().validate(); err != nil {
			return fmt.Errorf("receiver %q: %w", r.Name, err)
		}
	}
	for i, l := range c.Labels {
		if l.Owner == "" && l.Vendor == "" {
			return fmt.Errorf("labels[%d]: give an owner, a vendor or both", i)
		}
	}
	return nil
}

func (r Receiver) withDefaults() Receiver {
	r.Type = cmp.Or(r.Type, defaultType)
	if r.protocol() == nil {
		return r
	}
	r.MinSeverity = cmp.Or(r.MinSeverity, r.traits().minSeverity, warning)
	r.URL = cmp.Or(r.URL, secret.New(r.traits().url))
	return r
}

func (r Receiver) validate() error {
	switch {
	case r.protocol() == nil:
		return fmt.Errorf("type %.20q is not one of %s", r.Type,
			strings.Join(slices.Sorted(maps.Keys(protocols)), ", "))
	case !slices.Contains(severities, r.MinSeverity):
		return fmt.Errorf("min_severity %.20q is not notice, warning or critical", r.MinSeverity)
	case r.MaxAlerts < 0:
		return fmt.Errorf("max_alerts is %d; give 1 or more, or leave it out", r.MaxAlerts)
	case (r.wantsReports() || r.wantsDigest()) && !r.takesAnnouncements():
		return fmt.Errorf("a receiver of type %s takes no reports and no digest", r.Type)
	}
	for _, s := range r.secrets() {
		if s.Given() && s.key != "url" && !slices.Contains(r.traits().credentials, s.key) {
			return fmt.Errorf("a receiver of type %s takes no %s", r.Type, s.key)
		}
	}
	return r.protocol().validate(r)
}

type keyedSecret struct {
	key string
	secret.Secret
}

func (r Receiver) secrets() []keyedSecret {
	return []keyedSecret{
		{"url", r.URL}, {"secret", r.Secret}, {"token", r.Token}, {"routing_key", r.RoutingKey},
		{"password", r.Password}, {"ca", r.CA},
	}
}

// wants reports whether a notification is within the receiver's patterns and severity.
func (r Receiver) wants(n Notification) bool {
	return r.matches(n.Subject, n.Rule) && atLeast(n.Severity, r.MinSeverity)
}

func (r Receiver) matches(s Subject, rule string) bool {
	matchesRule := func(wanted string) bool { return pattern.Match(wanted, rule) }
	// An alert about agentvitals itself concerns every service.
	return (s.Service == "" || pattern.Match(r.Service, s.Service)) && pattern.Match(r.AgentID, s.AgentID) &&
		(len(r.Rules) == 0 || slices.ContainsFunc(r.Rules, matchesRule))
}

func (r Receiver) takesAnnouncements() bool {
	_, ok := r.protocol().(announcer)
	return ok
}

// A report may name any agent, and is not urgent. So by default it goes
// only to receivers that hear of everything.
func (r Receiver) wantsReports() bool {
	if r.Reports != nil {
		return *r.Reports
	}
	unfiltered := strings.Trim(r.Service+r.AgentID+strings.Join(r.Rules, ""), "*") == ""
	return r.takesAnnouncements() && unfiltered && r.MinSeverity != critical
}

// By default the digest goes to those that want more than critical alerts, and do not get notices at once.
func (r Receiver) wantsDigest() bool {
	if r.Digest != nil {
		return *r.Digest
	}
	return r.takesAnnouncements() && r.MinSeverity == warning
}
