"""Encrypts a stream in the `age` format, version 1, to X25519, Ed25519 and RSA keys.

The primitives are those of `cryptography`, which cloud-init depends on. Nothing here can decrypt.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import os
from collections.abc import Iterable, Iterator

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, x25519
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

VERSION = b"age-encryption.org/v1"
CHUNK = 64 * 1024
BECH32 = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
PRIME = 2**255 - 19


def encrypt(recipients: list[str], pieces: Iterable[bytes]) -> Iterator[bytes]:
    if not recipients:
        raise ValueError("there is no key to encrypt to")
    file_key, nonce = os.urandom(16), os.urandom(16)
    stanzas = b"".join(stanza(recipient, file_key) for recipient in recipients)
    header = VERSION + b"\n" + stanzas + b"---"
    mac = hmac.digest(derive(file_key, b"", b"header"), header, "sha256")
    yield header + b" " + encode(mac) + b"\n" + nonce

    cipher = ChaCha20Poly1305(derive(file_key, nonce, b"payload"))
    pending, counter = b"", 0
    for piece in pieces:
        pending += piece
        # The last chunk has a flag, so a full one waits until more has come.
        while len(pending) > CHUNK:
            yield cipher.encrypt(
                counter.to_bytes(11, "big") + b"\0", pending[:CHUNK], None
            )
            pending, counter = pending[CHUNK:], counter + 1
    yield cipher.encrypt(counter.to_bytes(11, "big") + b"\1", pending, None)


def stanza(recipient: str, file_key: bytes) -> bytes:
    if recipient.startswith("age1"):
        share, body = wrap(native_key(recipient), b"/X25519", file_key, None)
        arguments = [b"X25519", share]
    else:
        kind, text = recipient.encode().split()[:2]
        key = base64.b64decode(text)
        arguments = [kind, encode(hashlib.sha256(key).digest()[:4])]
        if kind == b"ssh-ed25519":
            tweak = derive(b"", key, VERSION + b"/ssh-ed25519")
            share, body = wrap(montgomery(key[-32:]), b"/ssh-ed25519", file_key, tweak)
            arguments.append(share)
        else:
            digest, label = hashes.SHA256(), VERSION + b"/ssh-rsa"
            body = serialization.load_ssh_public_key(kind + b" " + text).encrypt(
                file_key, padding.OAEP(padding.MGF1(digest), digest, label)
            )
    # A line of fewer than 64 columns ends the body, so the last one may be empty.
    text = encode(body)
    lines = [text[start : start + 64] for start in range(0, len(text) + 1, 64)]
    return b"\n".join([b"-> " + b" ".join(arguments), *lines, b""])


def wrap(
    theirs: bytes, label: bytes, file_key: bytes, tweak: bytes | None
) -> tuple[bytes, bytes]:
    """The ephemeral public key as text, and the wrapped file key."""
    public = x25519.X25519PublicKey.from_public_bytes
    ours = x25519.X25519PrivateKey.generate()
    share = ours.public_key().public_bytes(
        serialization.Encoding.Raw, serialization.PublicFormat.Raw
    )
    shared = ours.exchange(public(theirs))
    if tweak:
        tweaker = x25519.X25519PrivateKey.from_private_bytes(tweak)
        shared = tweaker.exchange(public(shared))
    cipher = ChaCha20Poly1305(derive(shared, share + theirs, VERSION + label))
    return encode(share), cipher.encrypt(bytes(12), file_key, None)


def native_key(recipient: str) -> bytes:
    """cctl has verified the checksum, which is the last six characters."""
    bits = "".join(f"{BECH32.index(letter):05b}" for letter in recipient[4:-6])
    return int(bits[:256], 2).to_bytes(32, "big")


def montgomery(edwards: bytes) -> bytes:
    """The X25519 key of an Ed25519 one, by the map in RFC 7748."""
    y = int.from_bytes(edwards, "little") % 2**255
    return ((1 + y) * pow(1 - y, -1, PRIME) % PRIME).to_bytes(32, "little")


def derive(secret: bytes, salt: bytes, label: bytes) -> bytes:
    return HKDF(hashes.SHA256(), 32, salt or None, label).derive(secret)


def encode(data: bytes) -> bytes:
    return base64.b64encode(data).rstrip(b"=")
