package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	netmail "net/mail"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/wneessen/go-mail"
)

// The schemes of a mail server's URL.
const (
	startTLS    = "smtp"
	implicitTLS = "smtps"
	noTLS       = "smtp+insecure"
)

var smtpPorts = map[string]string{startTLS: "587", implicitTLS: "465", noTLS: "25"}

// mailServer is how a receiver's server is reached.
type mailServer struct {
	scheme, host, port string
	user, password     string
	roots              *x509.CertPool // nil for the system's
}

func newMailServer(r Receiver) (s mailServer, err error) {
	address, err := url.Parse(r.URL.Reveal())
	if err != nil || address.Hostname() == "" || smtpPorts[address.Scheme] == "" {
		return s, errors.New("its url is missing, or is not an address such as smtp://user@mail.example.com:587; " +
			"the schemes are smtp (STARTTLS), smtps and smtp+insecure")
	}
	inURL, _ := address.User.Password()
	s = mailServer{
		scheme: address.Scheme, host: address.Hostname(), port: cmp.Or(address.Port(), smtpPorts[address.Scheme]),
		user: address.User.Username(), password: cmp.Or(r.Password.Reveal(), inURL),
	}
	if hasPassword := r.Password.Given() || inURL != ""; hasPassword != (s.user != "") {
		return s, errors.New("give both a user in its url, as in smtp://user@mail.example.com, and a password")
	}
	if s.user != "" && s.scheme == noTLS {
		return s, errors.New("smtp+insecure would send its password in clear; use smtp or smtps")
	}
	if pem := r.CA.Reveal(); pem != "" {
		if s.roots = x509.NewCertPool(); !s.roots.AppendCertsFromPEM([]byte(pem)) {
			return s, errors.New("its ca holds no certificate in PEM; for a file, write ca: {file: PATH}")
		}
	}
	return s, nil
}

func (email) validate(r Receiver) error {
	if _, err := netmail.ParseAddress(r.From); err != nil {
		return errors.New("its from is missing, or is not an address such as agentvitals@example.com")
	}
	if len(r.To) == 0 {
		return errors.New("give its recipients, as in to: [security@example.com]")
	}
	for i, to := range r.To {
		if _, err := netmail.ParseAddress(to); err != nil {
			return fmt.Errorf("to[%d] is not one address such as security@example.com", i)
		}
	}
	var err error
	if r.URL.Err() == nil { // an unreadable secret is reported with the others
		_, err = newMailServer(r)
	}
	return err
}

// send goes on to the other recipients when the server refuses one for good, or one who left would cut off all.
func (email) send(ctx context.Context, _ *http.Client, r Receiver, m *message) outcome {
	server, err := newMailServer(r)
	if err != nil {
		return outcome{problem: err.Error()}
	}
	sendTo := func(recipients ...string) error {
		msg, err := newMail(r.From, recipients, m)
		if err != nil {
			return err
		}
		return server.deliver(ctx, msg)
	}
	if err = sendTo(r.To...); len(r.To) == 1 || !isUnknownRecipient(err) {
		return mailOutcome(err)
	}
	var refused []string
	for _, recipient := range r.To {
		if err = sendTo(recipient); isUnknownRecipient(err) {
			refused = append(refused, recipient)
		} else if err != nil {
			return outcome{problem: mailOutcome(err).problem, maybeReceived: true}
		}
	}
	if len(refused) == 0 || len(refused) == len(r.To) {
		return mailOutcome(err)
	}
	return outcome{shortfall: "the server refuses " + strings.Join(refused, ", ") + "; the other recipients have it"}
}

func newMail(from string, to []string, m *message) (*mail.Msg, error) {
	var l letter
	msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(json.Unmarshal([]byte(m.Body), &l), msg.From(from), msg.To(to...)); err != nil {
		return nil, err
	}
	sender := msg.GetFrom()[0].Address
	msg.SetMessageIDWithValue(m.ID + sender[strings.LastIndex(sender, "@"):]) // the same on every resend
	msg.SetDateWithValue(m.CreatedAt)
	msg.SetGenHeader("Auto-Submitted", "auto-generated") // so that no vacation reply comes back
	msg.Subject(l.Subject)
	msg.SetBodyString(mail.TypeTextPlain, l.Text)
	for _, file := range l.Attachments {
		msg.AttachReadSeeker(file.Name, strings.NewReader(file.Text),
			mail.WithFileContentType(mail.ContentType(file.MediaType)))
	}
	return msg, nil
}

// deliver makes one connection, and returns nil if the server took the mail.
func (s mailServer) deliver(ctx context.Context, msg *mail.Msg) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	secure := &tls.Config{ServerName: s.host, RootCAs: s.roots}
	dial, policy := new(net.Dialer).DialContext, mail.NoTLS
	switch s.scheme {
	case startTLS:
		policy = mail.TLSMandatory
	case implicitTLS:
		dial = (&tls.Dialer{Config: secure}).DialContext
	}
	options := []mail.Option{
		mail.WithTimeout(attemptTimeout), mail.WithTLSPolicy(policy), mail.WithTLSConfig(secure),
		// The library leaves a connection open when the login fails, and heeds a context only while it dials.
		mail.WithDialContextFunc(func(dialling context.Context, network, _ string) (net.Conn, error) {
			conn, err := dial(dialling, network, net.JoinHostPort(s.host, s.port))
			if err == nil {
				context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		}),
	}
	if s.user != "" {
		options = append(options, mail.WithUsername(s.user), mail.WithPassword(s.password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	client, err := mail.NewClient(s.host, options...)
	if err == nil {
		err = client.DialAndSendWithContext(ctx, msg)
	}
	if msg.IsDelivered() { // however the goodbye went
		return nil
	}
	return err
}

func isUnknownRecipient(err error) bool {
	failure, ok := errors.AsType[*mail.SendError](err)
	return ok && failure.Reason == mail.ErrSMTPRcptTo && failure.ErrorCode() >= 500
}

// mailOutcome keeps only the code of a server's reply, whose text may echo a credential.
func mailOutcome(err error) outcome {
	if err == nil {
		return outcome{}
	}
	if failure, ok := errors.AsType[*mail.SendError](err); ok {
		code := failure.ErrorCode()
		switch {
		case code == 0:
			return outcome{problem: describe(err), maybeReceived: failure.Reason == mail.ErrSMTPDataClose}
		case failure.Reason == mail.ErrSMTPMailFrom:
			return outcome{problem: fmt.Sprintf("it answered %d to the sender; check from, and the login", code)}
		case failure.Reason == mail.ErrSMTPRcptTo:
			return outcome{problem: fmt.Sprintf("it answered %d to a recipient; check to, and the login", code)}
		}
		return outcome{problem: fmt.Sprintf("it answered %d to the message", code), refused: code >= 500}
	}
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return outcome{problem: fmt.Sprintf("it answered %d to the greeting or the login; "+
			"check the user and the password", reply.Code)}
	}
	for _, extension := range []string{"STARTTLS", "SMTP AUTH"} { // the library has no type for these errors
		if strings.HasSuffix(err.Error(), "does not support "+extension) {
			return outcome{problem: "it does not offer " + extension + "; check the scheme, user and port of the url"}
		}
	}
	return outcome{problem: describe(err)}
}
