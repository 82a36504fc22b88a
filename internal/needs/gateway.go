package needs

import (
	"cmp"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A Gateway is a real proxy that runs until the test ends.
type Gateway struct {
	URL string

	t       testing.TB
	program string
	logFile string
}

// StartGateway runs a proxy in front of backend. The command's last word names the file that config is saved as.
// In config, PORT and BACKEND stand for their addresses, and any directory under /var/log for the proxy's own.
// It must log to agents.log there, or to its standard output.
func StartGateway(t testing.TB, backend http.HandlerFunc, config string, command ...string) *Gateway {
	t.Helper()
	program, dir, address := Program(t, command[0]), t.TempDir(), FreeAddress(t)
	api := httptest.NewUnstartedServer(backend)
	api.Config.Protocols = new(http.Protocols)
	api.Config.Protocols.SetHTTP1(true)
	api.Config.Protocols.SetUnencryptedHTTP2(true)
	api.Start()
	t.Cleanup(api.Close)

	_, port, _ := net.SplitHostPort(address)
	config = strings.NewReplacer("PORT", port, "BACKEND", api.Listener.Addr().String()).Replace(config)
	config = regexp.MustCompile(`/var/log/\w+`).ReplaceAllLiteralString(config, dir)
	g := &Gateway{URL: "http://" + address, t: t, program: command[0], logFile: filepath.Join(dir, "agents.log")}
	log, err := os.OpenFile(g.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err = cmp.Or(err, os.WriteFile(filepath.Join(dir, command[len(command)-1]), []byte(config), 0o600)); err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	proxy := exec.CommandContext(t.Context(), program, command[1:]...)
	proxy.Dir, proxy.Env, proxy.Stdout, proxy.Stderr = dir, []string{"HOME=" + dir, "TZ=UTC"}, log, t.Output()
	if err := proxy.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() { _ = proxy.Wait(); close(ended) }()
	t.Cleanup(func() { <-ended })
	Eventually(t, command[0]+" listens", func() bool {
		select {
		case <-ended:
			t.Fatal(command[0], "did not start")
		default:
		}
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	return g
}

// Log waits until the log holds a text so many times, in whole lines, and returns it.
func (g *Gateway) Log(text string, times int) string {
	g.t.Helper()
	var log []byte
	Eventually(g.t, g.program+" has logged the calls", func() bool {
		log, _ = os.ReadFile(g.logFile)
		return strings.Count(string(log), text) >= times && log[len(log)-1] == '\n'
	})
	return string(log)
}

// Nginx starts nginx with more directives for its http block and for its one server.
func Nginx(t testing.TB, backend http.HandlerFunc, inHTTP, inServer string) *Gateway {
	t.Helper()
	return StartGateway(t, backend, `daemon off; master_process off; pid nginx.pid; events {}
		http {
			client_body_temp_path tmp; proxy_temp_path tmp;
			fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			`+inHTTP+`
			server { listen 127.0.0.1:PORT; location / { proxy_pass http://BACKEND; } `+inServer+` }
		}`, "nginx", "-p", ".", "-e", "stderr", "-c", "nginx.conf")
}

// HAProxy starts HAProxy with more lines for its frontend.
func HAProxy(t testing.TB, backend http.HandlerFunc, inFrontend string) *Gateway {
	t.Helper()
	return StartGateway(t, backend, "global\n maxconn 64\n nbthread 1\n"+
		"defaults\n mode http\n timeout connect 1m\n timeout client 1m\n timeout server 1m\n"+
		"backend api\n server api BACKEND\nfrontend agents\n bind 127.0.0.1:PORT\n default_backend api\n"+
		inFrontend+"\n", "haproxy", "-db", "-f", "haproxy.cfg")
}

// Caddy starts Caddy with more lines for its site, which must proxy to BACKEND.
func Caddy(t testing.TB, backend http.HandlerFunc, inSite string) *Gateway {
	t.Helper()
	config := "{\n admin off\n auto_https off\n}\nhttp://:PORT {\n bind 127.0.0.1\n" + inSite + "\n}\n"
	return StartGateway(t, backend, config, "caddy", "run", "--config", "Caddyfile")
}

// Apache starts Apache, as Debian installs it, with more directives.
func Apache(t testing.TB, backend http.HandlerFunc, directives string) *Gateway {
	t.Helper()
	var modules string
	for _, name := range []string{"mpm_prefork", "authz_core", "proxy", "proxy_http"} {
		modules += "LoadModule " + name + "_module /usr/lib/apache2/modules/mod_" + name + ".so\n"
	}
	return StartGateway(t, backend, modules+"Listen 127.0.0.1:PORT\nServerName localhost\nUser nobody\nGroup nogroup\n"+
		"PidFile /var/log/apache/pid\nDefaultRuntimeDir /var/log/apache\nErrorLog /var/log/apache/errors\n"+
		"ProxyPass / http://BACKEND/\n"+directives+"\n", "apache2", "-X", "-d", ".", "-f", "apache.conf")
}
