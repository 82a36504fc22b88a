"""Runs aiosmtpd for a test: server.py SCHEME PORT DIR. DIR holds cert.pem and key.pem, and gets a Maildir."""

import ssl
import sys

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import AuthResult

scheme, port, directory = sys.argv[1:]


class Handler(Mailbox):
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 5.1.1 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"


def authenticate(server, session, envelope, mechanism, login):
    return AuthResult(success=(login.login, login.password) == (b"vitals", b"only-for-tests"), handled=False)


tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
tls.load_cert_chain(directory + "/cert.pem", directory + "/key.pem")
settings = {
    "smtp": dict(tls_context=tls, require_starttls=True, authenticator=authenticate, auth_required=True),
    "smtps": dict(ssl_context=tls, authenticator=authenticate, auth_required=True, auth_require_tls=False),
    "smtp+insecure": {},
}[scheme]
Controller(Handler(directory + "/mail"), hostname="127.0.0.1", port=int(port), server_hostname="mail.test",
           ready_timeout=120, **settings).start()
print("ready", flush=True)
sys.stdin.read()
