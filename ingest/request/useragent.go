package request

import "strings"

// productOf returns the name in a User-Agent that best stands for its sender, without a version: the agent
// that a tool says is running it, else the first product.
func productOf(userAgent string) (product string, isBrowser bool) {
	if marker := agentMarker(userAgent); marker != "" {
		return withoutVersion(marker), false
	}
	if product = firstWord(strings.TrimLeft(userAgent, `["(`)); product != "Mozilla" {
		return withoutVersion(product), false
	}
	// Programs that pose as a browser add their own name.
	for _, name := range [...]string{"HeadlessChrome", "PowerShell"} {
		if strings.Contains(userAgent, name) {
			return name, false
		}
	}
	_, comment, _ := strings.Cut(userAgent, "compatible; ")
	if product = firstWord(comment); product == "" || product == "MSIE" {
		return "", true
	}
	return withoutVersion(product), false
}

// awsAgents are the codes that the AWS CLI puts in its list of features, after "m/".
var awsAgents = map[string]string{"AN": "claude-code", "AO": "gemini-cli", "AP": "codex", "AQ": "kiro"}

// agentMarker finds "Agent/NAME" as gh, Stripe, Databricks and Hugging Face write it, or the AWS CLI's code.
func agentMarker(userAgent string) string {
	isAWS := strings.HasPrefix(userAgent, "aws-cli/")
	if !isAWS && !strings.Contains(userAgent, "gent/") {
		return ""
	}
	for rest, more := userAgent, true; more; {
		var word string
		word, rest, more = strings.Cut(rest, " ")
		switch name, value, _ := strings.Cut(word, "/"); {
		case name == "AIAgent", name == "Agent", name == "agent":
			// In "Datadog Agent/7.50" it is the end of a product's name.
			if value != "" && isLetter(value[0]) {
				return firstWord(value)
			}
		case name == "m" && isAWS:
			for code := range strings.SplitSeq(value, ",") {
				if agent := awsAgents[code]; agent != "" {
					return agent
				}
			}
		}
	}
	return ""
}

// firstWord stops at a version or a comment. The slash of an npm scope, as in @acme/bot, is neither.
func firstWord(text string) string {
	scoped := strings.HasPrefix(text, "@")
	for i := range len(text) {
		switch text[i] {
		case '/':
			if !scoped {
				return text[:i]
			}
			scoped = false
		case ' ', '\t', ';', ',', '(', ')', '"', ']':
			return text[:i]
		}
	}
	return text
}

// withoutVersion cuts one that is joined to its name, as in bot-1.4, bot@2.0 and claude-code_2-1-308_agent.
// It takes two numbers to make a version, since bot-1 and bot-2 may be two agents.
func withoutVersion(name string) string {
	for i := 1; i < len(name); i++ {
		if c := name[i]; c != '-' && c != '_' && c != '@' && c != ':' {
			continue
		}
		major, rest := cutDigits(strings.TrimPrefix(name[i+1:], "v"))
		if major != "" && len(rest) > 1 && (rest[0] == '.' || rest[0] == '-' && name[i] == '_') && isDigit(rest[1]) {
			return name[:i]
		}
	}
	return name
}
