# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Certificates, keys and ciphers. The only file that imports `cryptography`, and only when a function needs it."""

from __future__ import annotations

import contextlib
import warnings
from typing import TYPE_CHECKING

from ...module_utils.errors import KeelsonError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
    from cryptography.x509 import Certificate

_OLDEST = 42  # as in requirements.txt


def require() -> None:
    """Raise unless the controller has a `cryptography` that is new enough."""
    try:
        from cryptography import __version__ as version
    except ImportError:
        version = "0"
    if int(version.partition(".")[0]) < _OLDEST:
        raise KeelsonError(
            f"The controller needs the Python package cryptography: pip install 'cryptography>={_OLDEST}'"
        )


def certificates(data: bytes, der: bool = False) -> list[Certificate]:
    """Return the certificates in PEM text, or the one in DER. Return none if the data is damaged."""
    require()
    from cryptography import x509

    # k3s gives its CAs the serial number 0, which cryptography warns of and means to refuse one day.
    with warnings.catch_warnings(), contextlib.suppress(ValueError, x509.InvalidVersion):
        warnings.simplefilter("ignore")
        return [x509.load_der_x509_certificate(data)] if der else x509.load_pem_x509_certificates(data)
    return []


def first_certificate(pem: bytes) -> Certificate | None:
    """Return the first certificate in PEM text, whatever follows it."""
    return next(iter(certificates(b"".join(pem.partition(b"-----END CERTIFICATE-----")[:2]))), None)


def public_key(private_pem: bytes) -> object | None:
    """Return a private key's public half, to compare with a certificate's. None if it is damaged or encrypted."""
    require()
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    with contextlib.suppress(ValueError, TypeError, UnsupportedAlgorithm):
        return load_pem_private_key(private_pem, None).public_key()
    return None


def is_signed_by(certificate: Certificate | None, issuer: Certificate | None) -> bool:
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm

    with contextlib.suppress(ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        if certificate and issuer:
            certificate.verify_directly_issued_by(issuer)
            return True
    return False


def is_ca(certificate: Certificate) -> bool:
    from cryptography.x509 import BasicConstraints

    return any(isinstance(each.value, BasicConstraints) and each.value.ca for each in certificate.extensions)


def dns_names(certificate: Certificate) -> list[str]:
    from cryptography.x509 import DNSName, SubjectAlternativeName

    found = (each.value for each in certificate.extensions if isinstance(each.value, SubjectAlternativeName))
    return [name.lower() for each in found for name in each.get_values_for_type(DNSName)]


def issuer(certificate: Certificate) -> object:
    """Return the name and the key's ID of the certificate's issuer, to compare with another's."""
    from cryptography.x509 import AuthorityKeyIdentifier

    values = (each.value for each in certificate.extensions)
    return certificate.issuer, [each.key_identifier for each in values if isinstance(each, AuthorityKeyIdentifier)]


def aes_gcm(key: bytes) -> AESGCM:
    require()
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(key)


def chacha(key: bytes) -> ChaCha20Poly1305:
    require()
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

    return ChaCha20Poly1305(key)


def opened(aead: AESGCM | ChaCha20Poly1305, nonce: bytes, sealed: bytes) -> bytes | None:
    """Return the decrypted data, or None if the key is wrong or the data was altered."""
    from cryptography.exceptions import InvalidTag

    with contextlib.suppress(InvalidTag, ValueError):
        return aead.decrypt(nonce, sealed, None)
    return None


def first_cbc_block(key: bytes, data: bytes) -> bytes:
    """Decrypt the block after the initialization vector. Return nothing if the key or the data has a wrong size."""
    require()
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    with contextlib.suppress(ValueError):
        return Cipher(algorithms.AES(key), modes.CBC(data[:16])).decryptor().update(data[16:32])
    return b""


def scrypt(passphrase: bytes, salt: bytes, cost: int) -> bytes:
    require()
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    return Scrypt(salt, 32, cost, 8, 1).derive(passphrase)


def hkdf(key: bytes, salt: bytes, purpose: bytes) -> bytes:
    require()
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    return HKDF(SHA256(), 32, salt or None, purpose).derive(key)
