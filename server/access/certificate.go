package access

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
)

// TLS returns the configuration of a server whose certificate and key are in PEM files. Each handshake
// looks at the files, so a renewal needs no signal. While they are no valid pair, the last one stays.
func TLS(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile}
	if err := c.reload(); err != nil {
		return nil, fmt.Errorf("the TLS certificate %s with the key %s: %w", certFile, keyFile, err)
	}
	var mu sync.Mutex
	logged := false
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		err := c.reload()
		if err != nil && !logged {
			log.Error("the new TLS certificate is refused, and the old one stays", "file", certFile, "error", err)
		}
		logged = err != nil
		return c.pair, nil
	}}, nil
}

type certificate struct {
	certFile, keyFile string
	certPEM, keyPEM   []byte // of pair
	pair              *tls.Certificate
}

func (c *certificate) reload() error {
	certPEM, certErr := os.ReadFile(c.certFile)
	keyPEM, keyErr := os.ReadFile(c.keyFile)
	unchanged := c.pair != nil && bytes.Equal(certPEM, c.certPEM) && bytes.Equal(keyPEM, c.keyPEM)
	if err := errors.Join(certErr, keyErr); err != nil || unchanged {
		return err
	}
	const byteOrderMark = "\ufeff"
	pair, err := tls.X509KeyPair(
		bytes.TrimPrefix(certPEM, []byte(byteOrderMark)), bytes.TrimPrefix(keyPEM, []byte(byteOrderMark)))
	if err == nil {
		c.certPEM, c.keyPEM, c.pair = certPEM, keyPEM, &pair
	}
	return err
}
