package main

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/internal/needs"
)

func TestARenewedCertificateIsServedAndABrokenOneIsNot(t *testing.T) {
	needs.Long(t)
	dir := t.TempDir()
	first, certFile := needs.Certificate(t, dir), filepath.Join(dir, "cert.pem")
	s := serveOn(t, t.TempDir(), "--tls-cert", certFile, "--tls-key", filepath.Join(dir, "key.pem"))
	address := strings.Replace(s.url, "http:", "https:", 1)
	serves := func(certificate string) bool {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(certificate))
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
		defer transport.CloseIdleConnections()
		reply, err := (&http.Client{Transport: transport}).Get(address + "/v1/agents")
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		return reply.StatusCode == http.StatusOK && reply.ProtoMajor == 2 // which gRPC needs
	}
	if !serves(first) || !strings.Contains(s.log(), "url="+address) {
		t.Fatal("it does not serve its certificate")
	}
	second := needs.Certificate(t, dir)
	if serves(first) || !serves(second) {
		t.Error("it does not serve the renewed certificate")
	}
	if err := os.WriteFile(certFile, []byte(first), 0o600); err != nil { // which is not of the present key
		t.Fatal(err)
	}
	if !serves(second) || !strings.Contains(s.log(), "the new TLS certificate is refused") {
		t.Error("half of a renewal is not passed over")
	}
}
