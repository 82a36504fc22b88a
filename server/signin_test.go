package server_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/needs/browser"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/servertest"
)

const signInConfig = `
tokens: [{name: root, secret: the-token-of-an-admin, scopes: [admin]}]
sign_in:
  issuer: http://%s
  client_id: vitals
  client_secret: only-for-tests
  ask_for: [email, groups]
  groups: [{name: sre, scopes: [%s]}, {name: security, scopes: [read]}]`

// startProvider runs the npm package oidc-provider, from the directory that .ci/run names.
func startProvider(t *testing.T, address, site string) {
	node, modules := needs.Program(t, "node"), os.Getenv("AGENTVITALS_TEST_NODE_MODULES")
	if _, err := os.Stat(filepath.Join(modules, "oidc-provider")); err != nil {
		needs.Missing(t, "the npm package oidc-provider in $AGENTVITALS_TEST_NODE_MODULES")
	}
	_, port, _ := net.SplitHostPort(address)
	needs.Script(t, node, "testdata/provider.mjs", modules, port, site+access.CallbackPath)
}

// A visitor is a browser as far as cookies and redirects go.
type visitor struct {
	t *testing.T
	http.Client
}

// newVisitor stops before following a redirect to a path, if it is given one.
func newVisitor(t *testing.T, stopAt string) *visitor {
	jar, _ := cookiejar.New(nil) // it has no options to be wrong
	return &visitor{t, http.Client{Jar: jar, CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path == stopAt {
			return http.ErrUseLastResponse
		}
		return nil
	}}}
}

// visit returns where the visitor is or is sent, and the page.
func (v *visitor) visit(method, address string) (*url.URL, string) {
	v.t.Helper()
	req, _ := http.NewRequestWithContext(v.t.Context(), method, address, nil)
	req.Header.Set("Accept", "application/xhtml+xml")
	reply, err := v.Do(req)
	if err != nil {
		v.t.Fatal(err)
	}
	defer reply.Body.Close()
	page, _ := io.ReadAll(reply.Body)
	if next, err := reply.Location(); err == nil {
		return next, ""
	}
	return reply.Request.URL, string(page)
}

func (v *visitor) signIn(site, login string) (*url.URL, string) {
	v.t.Helper()
	form, _ := v.visit(http.MethodGet, site+"/alerts")
	return v.visit(http.MethodGet, form.String()+"?login="+url.QueryEscape(login))
}

func (v *visitor) wantPage(method, address, want string) {
	v.t.Helper()
	if _, page := v.visit(method, address); !strings.Contains(page, want) {
		v.t.Errorf("%s does not say %q:\n%.2000s", address, want, page)
	}
}

func TestSignIn(t *testing.T) {
	needs.Long(t)
	provider := needs.FreeAddress(t)
	s := servertest.Start(t, afterTheCaptures, servertest.Config(fmt.Sprintf(signInConfig, provider, "admin")))
	const atTheProvider = "Sign in at the provider"

	newVisitor(t, "").wantPage(http.MethodGet, s.URL, "the identity provider did not answer")
	startProvider(t, provider, s.URL)

	t.Run("in a browser, from a link to signing out", func(t *testing.T) {
		b := browser.Start(t)
		goes := func(step chromedp.Action[chromedp.Void], want string) {
			t.Helper()
			_, loadErr := chromedp.RunResponse(b, step)
			shown, err := chromedp.Run(b, chromedp.Evaluate[string]("location.search + document.body.innerText"))
			if loadErr != nil || err != nil || !strings.Contains(shown, want) {
				t.Fatalf("want %q, got %v, %v and\n%s", want, loadErr, err, shown)
			}
		}
		does := func(script string) chromedp.Action[chromedp.Void] { return chromedp.Evaluate[chromedp.Void](script) }
		goes(chromedp.Navigate(s.URL+"/alerts?tab=silences"), atTheProvider)
		goes(does(`document.forms[0].login.value = "ada+sre"; document.forms[0].submit()`), "?tab=silences")
		goes(does(`{const f = document.querySelector("form[action^=silence]"); f.agent_id.value = "bot"; f.submit()}`),
			"ada@example.com")
		var log api.ChangeList
		s.JSON(http.MethodGet, "/v1/changes", "", &log, "Authorization", "Bearer the-token-of-an-admin")
		if len(log.Changes) != 1 || log.Changes[0].By != "ada@example.com" {
			t.Errorf("the change log is %+v", log)
		}

		s.SetNow(s.Now().Add(8 * time.Hour))
		goes(does(`document.querySelector("form[action^=silence]").submit()`), "Your session has ended")
		goes(does(`document.querySelector("#again").click()`), "ada@example.com") // the provider still knows her
		goes(does(`document.querySelector("form[action=sign-out]").submit()`), "Signed out")
		goes(chromedp.Navigate(s.URL+"/healthz"), "ok")
		goes(does(`fetch("/v1/agents", {headers: {Accept: "application/xhtml+xml"}, redirect: "manual"}).
			then(r => location = "/healthz?" + r.type), 0`), "opaqueredirect")
	})

	t.Run("whom the provider does not vouch for stays out", func(t *testing.T) {
		for login, want := range map[string]string{
			"stray+sre": "expected audience", "eve+marketing": "eve@example.com is in no group that has access",
		} {
			v := newVisitor(t, "")
			if _, page := v.signIn(s.URL, login); !strings.Contains(page, want) {
				t.Errorf("%s is told:\n%.2000s", login, page)
			}
			if s.Do(http.MethodGet, "/v1/agents", "", "Cookie", cookiesOf(v, s.URL)).Status != http.StatusUnauthorized {
				t.Errorf("%s has a session", login)
			}
		}
	})

	t.Run("a code serves once, and only in its own browser", func(t *testing.T) {
		v := newVisitor(t, access.CallbackPath)
		callback, _ := v.signIn(s.URL, "ada+sre")
		attempt := cookiesOf(v, s.URL)
		newVisitor(t, "").wantPage(http.MethodGet, callback.String(), "was not started in this browser")
		v.wantPage(http.MethodGet, callback.String(), "ada@example.com")
		v.wantPage(http.MethodGet, callback.String(), "was not started in this browser")
		again := s.Do(http.MethodGet, callback.RequestURI(), "", "Cookie", attempt)
		if !strings.Contains(again.Body, "invalid_grant") {
			t.Errorf("with the cookie kept: %+v", again)
		}
	})

	t.Run("a session follows the configuration, and cannot be changed", func(t *testing.T) {
		v := newVisitor(t, "")
		v.signIn(s.URL, "ada+sre")
		session := cookiesOf(v, s.URL)
		if err := s.Server.Reload(func() (config.File, error) {
			return config.Parse("new.yml", fmt.Appendf(nil, signInConfig, provider, "read"), func(*config.File) {})
		}); err != nil {
			t.Fatal(err)
		}
		for _, try := range []struct {
			method, cookie string
			want           int
		}{
			{http.MethodGet, session, http.StatusOK},
			{http.MethodPost, session, http.StatusForbidden},
			{http.MethodGet, strings.ReplaceAll(session, "session=", "session=AAAA"), http.StatusUnauthorized},
		} {
			if got := s.Do(try.method, "/v1/silences", "", "Cookie", try.cookie); got.Status != try.want {
				t.Errorf("%s: got %d, want %d", try.method, got.Status, try.want)
			}
		}
	})

	t.Run("a browser can still be asked for a token", func(t *testing.T) {
		got := s.Do(http.MethodGet, "/use-token", "", "Accept", "application/xhtml+xml")
		if got.Header.Get("WWW-Authenticate") == "" {
			t.Errorf("got %d %v", got.Status, got.Header)
		}
	})
}

func cookiesOf(v *visitor, site string) string {
	address, _ := url.Parse(site)
	var all []string
	for _, cookie := range v.Jar.Cookies(address) {
		all = append(all, cookie.String())
	}
	return strings.Join(all, "; ")
}
