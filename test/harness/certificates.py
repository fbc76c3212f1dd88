"""A certificate authority for one test, made with the openssl command."""
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Identity:
    certificate: Path
    key: Path

    def settings(self):
        return {"certificate": str(self.certificate), "key": str(self.key)}


class Authority:
    def __init__(self, folder, name="authority", parent=None):
        self.folder = folder
        self.name = name
        signer = ["-CA", parent.certificate, "-CAkey", parent.own.key] if parent else []
        self.own = self._make(name, name, *signer)
        self.certificate = self.own.certificate

    def _make(self, stem, common_name, *options):
        made = Identity(self.folder / f"{stem}.crt", self.folder / f"{stem}.key")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj",
                        f"/CN={common_name}", "-keyout", made.key, "-out", made.certificate,
                        *options], check=True, capture_output=True)
        return made

    def issue(self, name="server", names="DNS:localhost,IP:127.0.0.1"):
        """A certificate for a server or a client. Issuing a name again replaces its files."""
        return self._make(f"{self.name}-{name}", name, "-CA", self.certificate, "-CAkey",
                          self.own.key, "-addext", "basicConstraints=CA:FALSE",
                          *(["-addext", f"subjectAltName={names}"] if names else []))

    def trust(self, identity=None):
        """The `ssl` section of a side that trusts this authority and presents `identity`."""
        return {"certificate_authorities": [str(self.certificate)],
                **(identity.settings() if identity else {})}

    def server_context(self, identity=None, require_client=False):
        identity = identity or self.issue()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(identity.certificate, identity.key)
        if require_client:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.certificate)
        return context

    def client_context(self, identity=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.certificate)
        if identity:
            context.load_cert_chain(identity.certificate, identity.key)
        return context
