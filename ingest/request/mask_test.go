package request_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/request"
)

var digest = regexp.MustCompile(`\{secret-[0-9a-f]{12}\}`)

func put(path string) call {
	return call{stated: fields{request.Method: "PUT", request.Path: path}}
}

// In each, "$" is a secret that nothing declares and that does not look like one, and "§" is its mask.
var secretPlaces = map[string]string{
	"/a?$": "/a", "/a#$": "/a", "?$": "/", "GET /a b?$ HTTP/1.1": "/a b",
	"https://me:$@api.example:8443/a?$": "/a", "http://$@api.example": "/", "//me:$@api.example/a": "/a",
	"me:$@api.example:443": "/", "https://me:x/$@api.example/a": "/a", "https://me:$/x/y@db:5432/a/b@c.d": "/a/b@c.d",
	"https://me:12/$@api.example/a": "/a", "https://me:p@x/$@api.example/a": "/a", "//me:/$@api.example/a": "/a",
	"https://me:x/$?y@api.example/a": "/", "https://me:$@[::1]/a": "/a", "https://me:$@[::1]:80/a": "/a",

	"/to/https://me:$@b.example/c":           "/to/https://§@b.example/c",
	"/to/https:/me:x/$@b.example":            "/to/https:/§@b.example",
	"/to/https%3A%2F%2Fme%3A$%40b.example/c": "/to/https://§@b.example/c",
	"/to/url=ftp://$@b.example":              "/to/url=ftp://§@b.example",

	"/a;jsessionid=$/7": "/a/7", "/a;JSESSIONID=$.node1": "/a", "/a%3BPHPSESSID%3D$": "/a",
	"/a;v=1;sid=$": "/a;v=§;sid=§",
	"/a%3Fkey=$":   "/a%3F§", "/a%3fb%3D1%26c%3D$/d": "/a%3F§", "/a%253Fk%253D$": "/a%3F§",
	"/100%/a%3F$":         "/100%25/a%3F§",
	"/a%23access_token=$": "/a%23§", "/a&pin=$": "/a&pin=§", "/a/api_key=$/b": "/a/api_key=§/b",

	"/reset/$/confirm": "/reset/§/confirm", "/users/7/password-reset/$": "/users/7/password-reset/§",
	"/reset/MTI/$/": "/reset/§/§/", "/reset/12/$": "/reset/12/§", "/password_resets/$/edit": "/password_resets/§/edit",
	"/verifyEmail/$": "/verifyEmail/§", "/x/sk_live_$abcdef": "/x/§", "/x/ct_$00000000.json": "/x/§.json",
	"/x/eyJhbGciOiJIUzI1NiJ9.$.c2ln/y": "/x/§/y",
}

func TestNoSecretStaysInAPathOrARoute(t *testing.T) {
	for place, masked := range secretPlaces {
		var paths []string
		for _, secret := range []string{"hunter2", "Hunter3"} {
			target := strings.ReplaceAll(place, "$", secret)
			c := put(target)
			derived := c.build(t)
			c.stated[request.Route], c.stated[request.Target], c.stated[request.ErrorCode] = target, "at "+derived.Path,
				derived.Path
			stated := c.build(t)
			want(t, place, digest.ReplaceAllString(derived.Path, "§"), masked)
			if routes := derived.Route + stated.Route; strings.Contains(routes, "unter") ||
				strings.Contains(routes, "{secret") {
				t.Errorf("%s has the routes %s and %s", place, derived.Route, stated.Route)
			}
			paths = append(paths, derived.Path)
		}
		want(t, place+" stays distinct", paths[0] != paths[1], strings.Contains(masked, "§"))
	}
}

func TestOrdinaryIDsStayReadable(t *testing.T) {
	for _, path := range []string{
		"/projects/7001", "/confirm/7001", "/sessions/5b1f0c52-0000-4000-8000-000000000001", "/tokens/700123",
		"/customers/cus_NffrFeUfNVHibX",
		"/checkout/cs_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8", "/docs/507f1f77bcf86cd799439011",
		"/e/01ARZ3NDEKTSV4RRFFQ69G5FAV",
		"/pods/web-frontend-service-7d9f8c6b5d-x2k9p", "/posts/how-we-moved-12-services-to-kubernetes-in-2026",
		"/users/ann@example.com",
		"/files/MyReport2026Q1-Final-v2-CustomerCopy.pdf", "/b/Backup-5B1F0C52-9a3e-4c1d-8f2a-0a1b2c3d4e5f",
		"/secrets/db-password",
		"/token/refresh", "/reset/notifications", "/auth.v1.Password/ChangeMine", "/Products(ID=7)",
		"/logs/dt=2026-03-02/a", "/a%20b/%ED%95%9C",
		"/channels/%23general", "/to/http://b.example:8080/users/ann@example.com", "/to/http://b/c", "//a/b",
		"*", "/token-exchange-settings",
		"/ec2/DescribeVpcEndpointServiceConfigurations",
	} {
		want(t, path, put(path).build(t).Path, path)
	}
	want(t, "a port", put("http://api:8080/users/ann@example.com").build(t).Path, "/users/ann@example.com")
	want(t, "not UTF-8", put("/caf\xe9").build(t).Path, "/caf%E9")
}

func TestNearlyEveryLongRandomSegmentIsMasked(t *testing.T) {
	random, secrets, missed := rand.NewChaCha8([32]byte{}), request.NewSecrets([16]byte{}), 0
	for i := range 400 {
		var data [32]byte
		_, _ = random.Read(data[:])
		token := []string{hex.EncodeToString(data[:16]), base64.RawURLEncoding.EncodeToString(data[:])}[i%2]
		c := put("/hooks/" + token)
		c.secrets = secrets
		if path := c.build(t).Path; digest.ReplaceAllString(path, "§") != "/hooks/"+token[:6]+"§" {
			missed++
		}
	}
	if missed > 4 {
		t.Errorf("%d of 400 stay in clear", missed)
	}
}

func TestARequestsOwnSecretsAreMaskedWhereverItQuotesThem(t *testing.T) {
	for field, label := range map[request.Field]string{
		request.IdempotencyKey: "{key}", request.ConfirmationToken: "{token}", request.TokenIssued: "{token}",
	} {
		const secret = "plain/words here"
		r := call{stated: fields{
			field: secret, request.Path: "PUT /a/" + url.PathEscape(secret) + "/b", request.RequestID: "r-" + secret,
			request.TraceID:   secret,
			request.ErrorCode: "bad " + secret, request.Target: secret, request.Operation: "use " + secret,
		}}.build(t)
		got := digest.ReplaceAllString(fmt.Sprintln(r.Path, r.Route, r.RequestID, r.TraceID, r.Target, r.ErrorCode,
			r.Operation), "§")
		want(t, field, got, "/a/§/b /a/{id}/b r-§ § § bad "+label+" use "+label+"\n")
	}
	short := call{line: "POST /pending/4815/14815", sent: headers{"X-Confirmation-Token": "4815"}}
	want(t, "a short code", digest.ReplaceAllString(short.build(t).Path, "§"), "/pending/§/14815")
}

func TestASecretThatOneRequestShowsIsMaskedAlikeInLaterOnes(t *testing.T) {
	secrets := request.NewSecrets([16]byte{})
	for _, token := range []string{"5b1f0c52-0000-4000-8000-000000000001", "K7XQM2PD", "a/b+c/d=="} {
		path := "/pending/" + url.PathEscape(token)
		call{secrets: secrets, received: headers{"X-Confirmation-Token": token}}.build(t)
		later := call{secrets: secrets, line: "GET " + path}.build(t)
		presented := call{line: "POST " + path, sent: headers{"X-Confirmation-Token": token}}.build(t)
		want(t, token, []any{digest.MatchString(later.Path), later.Path, later.Route},
			[]any{true, presented.Path, "/pending/{id}"})
	}
	written := call{
		secrets: secrets, line: "POST /payments/order-7001", sent: headers{"Idempotency-Key": "order-7001"},
	}.build(t)
	want(t, "a read of a key's target", call{secrets: secrets, line: "GET /payments/order-7001"}.build(t).Path,
		written.Path)
	call{secrets: secrets, line: "POST /payments", sent: headers{"Idempotency-Key": "payments"}}.build(t)
	want(t, "a key that is a word", call{secrets: secrets, line: "GET /payments"}.build(t).Path, "/payments")

	call{secrets: secrets, received: headers{"X-Confirmation-Token": "48151623"}}.build(t)
	want(t, "an id that equals a code", call{secrets: secrets, line: "GET /p/48151623"}.build(t).Path, "/p/48151623")
}

func TestNoRouteOrOperationHoldsAnEmailAddress(t *testing.T) {
	for _, address := range []string{"a@b.co", "a%40b.co", "a%2540b.co", "mailto:a@b.co", "x;to=a@b.co"} {
		path := "/users/" + address + "/roles"
		derived := put(path).build(t)
		stated := call{stated: fields{request.Route: path, request.Operation: "read file://" + path}}.build(t)
		if all := derived.Route + stated.Route + stated.Operation; strings.Contains(all, "b.co") {
			t.Errorf("%s gives %s", address, all)
		}
	}
}

func FuzzMask(f *testing.F) {
	for place := range secretPlaces {
		f.Add(place, "a-token-1")
	}
	secrets := request.NewSecrets([16]byte{})
	f.Fuzz(func(t *testing.T, text, token string) {
		token = "TOKEN" + hex.EncodeToString([]byte(token)) + "ENDS"
		r := call{secrets: secrets, stated: fields{
			request.Method: "PUT", request.Path: "/" + text + "/" + token, request.Route: "/" + text,
			request.Target:    text + " " + token,
			request.ErrorCode: text + " " + token, request.Operation: text, request.ConfirmationToken: token,
		}}.build(t)
		if stored := r.Path + r.Route + r.Target + r.ErrorCode + r.Operation; strings.Contains(stored, token) ||
			strings.Contains(r.Path, "?") {
			t.Errorf("stored %q", stored)
		}
	})
}
