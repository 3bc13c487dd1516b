import ipaddress
import os
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def demand_tls(server):
    """Give the server a self-signed certificate for 127.0.0.1, and return its file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    pem, owner = serialization.Encoding.PEM, server.data.stat()
    for file, content in {
        "server.crt": certificate.public_bytes(pem),
        "server.key": key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ),
        "postgresql.auto.conf": b"ssl = on\n",
        "pg_hba.conf": b"hostssl all all 127.0.0.1/32 scram-sha-256\n",
    }.items():
        (path := server.data / file).write_bytes(content)
        path.chmod(0o600)
        os.chown(path, owner.st_uid, owner.st_gid)
    server.restart()
    return server.data / "server.crt"


async def test_a_server_that_demands_tls_works_or_the_cause_is_named(clinic, own_postgres):
    url, root = own_postgres.url(), demand_tls(own_postgres)

    for given, cause in [
        (url, "answers"),
        (f"{url}?sslmode=verify-full&sslrootcert={root}", "answers"),
        (f"{url}?sslmode=disable", "refuses a connection without TLS"),
        (f"{url}?sslmode=verify-full", "certificate is not trusted"),
        (f"{url}?sslmode=verify-full&sslrootcert={root}x", "sslrootcert names cannot be read"),
    ]:
        clinic.env["DATABASE_URL"] = given
        report = await clinic.examine()
        finding = next(f for f in report.findings if f.variable == "DATABASE_URL")
        assert cause in finding.message and report.ok == (cause == "answers")
