package format

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// kubernetesAudit is an event of the API server's audit log.
func kubernetesAudit() layout {
	return layout{
		name:  "Kubernetes audit",
		marks: [][]string{{"auditID", "verb"}},
		keys: keys{
			request.Time:      {"requestReceivedTimestamp", "timestamp"},
			request.Path:      {"requestURI"},
			request.Status:    {"responseStatus.code"},
			request.ErrorCode: {"responseStatus.reason"},
			request.RequestID: {"auditID"},
			request.UserAgent: {"userAgent"},
			request.Principal: {"user.username"},
			request.Address:   {"sourceIPs"},
		},
		adjust: adjustKubernetes,
		extra: []string{
			"stage", "stageTimestamp", "level", "impersonatedUser.username", "objectRef.name",
			"requestObject", "requestObject.dryRun",
		},
		advice: advice{
			hiddenDryRun: "at the Metadata level, the audit log does not show whether a delete was a dry run, " +
				"so none raises a page; have the audit policy log delete and deletecollection at the Request level",
		},
	}
}

var kubernetesMethods = map[string]string{
	"get": http.MethodGet, "list": http.MethodGet, "watch": http.MethodGet, "create": http.MethodPost,
	"update": http.MethodPut, "patch": http.MethodPatch,
	"delete": http.MethodDelete, "deletecollection": http.MethodDelete,
}

func adjustKubernetes(e *entry, d *request.Draft) bool {
	f := &d.Fields
	caller := f[request.Principal]
	if as := e.first("impersonatedUser.username"); as != "" && !isKubernetesItself(as) {
		caller = as
	}
	stage := e.first("stage")
	if stage == "RequestReceived" || stage == "ResponseStarted" || isKubernetesItself(caller) {
		return false
	}
	verb := e.first("verb")
	d.DefaultAgentID, d.DurationMS = caller, between(f[request.Time], e.first("stageTimestamp"))
	f[request.Method], f[request.Status] = cmp.Or(kubernetesMethods[verb], verb), cmp.Or(f[request.Status], "0")

	path, _, _ := strings.Cut(f[request.Path], "?")
	resource, subresource := e.placeResource(path, d)
	if resource == "" {
		return true
	}
	f[request.Operation] = e.join(verb, " ", resource, subresource)
	switch name := e.first("objectRef.name"); {
	case verb != "create":
	case strings.HasSuffix(resource, "reviews") && strings.HasPrefix(path, "/apis/auth"): // they only ask
		f[request.EffectField] = request.Read.String()
	case subresource == "/eviction":
		f[request.EffectField] = request.Destructive.String()
	case subresource == "" && name != "":
		f[request.Target] = e.join(path, "/", name)
	}
	if f[request.Method] == http.MethodDelete {
		// A DELETE with a body takes its options from that alone, and kubectl sends one.
		if e.has("requestObject") {
			f[request.DryRun] = cmp.Or(e.first("requestObject.dryRun"), "false")
		}
		d.HidesDryRun = !strings.HasPrefix(e.first("level"), "Request")
	}
	return true
}

// isKubernetesItself reports whether a user is a part of the cluster, or of the service that hosts it.
func isKubernetesItself(user string) bool {
	if account, ok := strings.CutPrefix(user, "system:serviceaccount:"); ok {
		return strings.HasPrefix(account, "kube-system:")
	}
	return strings.HasPrefix(user, "system:") && user != "system:admin" ||
		strings.HasPrefix(user, "eks:") || user == "aksService"
}

// placeResource fills the route of a path such as /apis/apps/v1/namespaces/shop/deployments/web/scale, and returns
// "deployments" and "/scale". A path outside the resources gives nothing.
func (e *entry) placeResource(path string, d *request.Draft) (resource, subresource string) {
	rest := strings.TrimPrefix(path, "/")
	next := func() (segment string) {
		segment, rest, _ = strings.Cut(rest, "/")
		return segment
	}
	switch next() {
	case "apis":
		next()
	case "api":
	default:
		return "", ""
	}
	next()
	base, namespace := path[:len(path)-len(rest)], ""
	if resource = next(); resource == "watch" {
		resource = next()
	}
	name := next()
	if resource == "namespaces" && rest != "" && rest != "status" && rest != "finalize" {
		namespace, resource, name = "namespaces/{namespace}/", next(), next()
	}
	if name != "" {
		name = "/{name}"
	}
	if subresource = next(); subresource != "" {
		subresource = e.join("/", subresource)
	}
	d.Fields[request.Route] = e.join(base, namespace, resource, name, subresource)
	return resource, subresource
}
