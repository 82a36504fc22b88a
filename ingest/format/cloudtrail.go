package format

import (
	"cmp"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// cloudTrail is an event of AWS CloudTrail. It has no method, path or status.
func cloudTrail() layout {
	return layout{
		name:  "CloudTrail",
		marks: [][]string{{"eventSource", "eventName", "eventTime"}},
		keys: keys{
			request.Time:      {"eventTime"},
			request.RequestID: {"eventID"},
			request.UserAgent: {"userAgent"},
			request.Address:   {"sourceIPAddress"},
			request.ErrorCode: {"errorCode", "responseElements.errorCode"},
			request.DryRun:    {"requestParameters.dryRun", "requestParameters.DryRun"},
			// A role's own ARN comes before that of its session, which changes with every run.
			request.Principal: {
				"userIdentity.sessionContext.sessionIssuer.arn", "userIdentity.arn", "userIdentity.principalId",
			},
			request.IdempotencyKey: {
				"requestParameters.clientToken", "requestParameters.ClientToken",
				"requestParameters.clientRequestToken", "requestParameters.idempotencyToken",
			},
		},
		adjust: adjustCloudTrail,
		extra:  []string{"eventType", "readOnly", "userIdentity.type", "userIdentity.invokedBy"},
	}
}

func adjustCloudTrail(e *entry, d *request.Draft) bool {
	f := &d.Fields
	invokedBy := e.first("userIdentity.invokedBy")
	byAWS := e.first("userIdentity.type") == "AWSService" ||
		strings.Contains(f[request.Principal], "/aws-service-role/") ||
		invokedBy != "" && !strings.Contains(invokedBy, "mcp") // its MCP servers act for an agent
	if byAWS || cmp.Or(e.first("eventType"), "AwsApiCall") != "AwsApiCall" {
		return false
	}
	service, _, _ := strings.Cut(e.first("eventSource"), ".")
	d.DefaultAgentID = f[request.Principal]
	f[request.Operation], f[request.Target] = e.join(service, ":", e.first("eventName")), e.awsTarget()
	if e.first("readOnly") == "true" {
		f[request.EffectField] = request.Read.String()
	}
	if strings.HasSuffix(f[request.ErrorCode], "DryRunOperation") { // which says that it would have worked
		f[request.DryRun], f[request.ErrorCode] = "true", ""
	}
	f[request.Status] = awsStatus(f[request.ErrorCode])
	return true
}

// awsErrors give the HTTP equivalent of an error code that holds one of the words.
var awsErrors = []struct {
	status string
	words  []string
}{
	{"429", []string{"Throttl", "RequestLimitExceeded", "TooManyRequests", "SlowDown", "ThroughputExceeded"}},
	{"403", []string{"AccessDenied", "Unauthorized", "NotAuthorized", "Forbidden", "AuthFailure", "ExpiredToken"}},
	{"404", []string{"NotFound", "NoSuch"}},
	{"409", []string{"Conflict", "AlreadyExists", "InUse", "ConcurrentModification"}},
	{"412", []string{"PreconditionFailed"}},
	{"503", []string{"ServiceUnavailable", "Server.Unavailable", "InsufficientInstanceCapacity"}},
	{"500", []string{"InternalError", "InternalFailure", "InternalServ", "ServerException", "Server."}},
}

func awsStatus(errorCode string) string {
	if errorCode == "" {
		return "200"
	}
	for _, kind := range awsErrors {
		if slices.ContainsFunc(kind.words, func(word string) bool { return strings.Contains(errorCode, word) }) {
			return kind.status
		}
	}
	return "400"
}

const maxTargetNames = 8

// awsTarget lists the ids and names among an event's parameters, or else gives its first resource.
// No other parameter is kept.
func (e *entry) awsTarget() string {
	names := appendAWSNames(make([]string, 0, maxTargetNames), e.tree.Get("requestParameters"), false)
	if len(names) == 0 {
		return borrow(e.tree.GetStringBytes("resources", "0", "ARN"))
	}
	key := e.tree.GetStringBytes("requestParameters", "key")
	if len(key) > 0 && e.first("eventSource") == "s3.amazonaws.com" {
		return e.join(names[0], "/", borrow(key))
	}
	return strings.Join(names, ",")
}

func appendAWSNames(names []string, v *fastjson.Value, isName bool) []string {
	if v == nil || len(names) == maxTargetNames {
		return names
	}
	switch v.Type() {
	case fastjson.TypeString:
		if text := v.GetStringBytes(); isName && len(text) > 0 {
			names = append(names, borrow(text))
		}
	case fastjson.TypeArray:
		for _, element := range v.GetArray() {
			names = appendAWSNames(names, element, isName)
		}
	case fastjson.TypeObject:
		v.GetObject().Visit(func(key []byte, inner *fastjson.Value) {
			names = appendAWSNames(names, inner, namesAWSResource(borrow(key)))
		})
	default:
	}
	return names
}

func namesAWSResource(key string) bool {
	switch key = strings.TrimSuffix(key, "s"); key {
	case "id", "name", "arn", "cluster", "service", "task", "queueUrl":
		return true
	case "externalId": // a shared secret
		return false
	}
	return slices.ContainsFunc([]string{"Id", "Name", "Arn", "ARN", "Identifier"}, func(suffix string) bool {
		return strings.HasSuffix(key, suffix)
	})
}
