"""Turns the bytes of users' files into text, measures text, and finds the characters that no database stores."""

import re

import chardet

# Among all encodings, a short file with one accented letter is misread more often than not.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
NOT_TEXT = "is not a text file in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8"
# PostgreSQL has no NUL, and half a surrogate pair is not UTF-8.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def to_text(content: bytes) -> str:
    """Raises UnicodeError unless one of the encodings reads every byte."""
    encoding = chardet.detect(content, include_encodings=ENCODINGS, max_bytes=len(content) + 1)["encoding"]
    if encoding is None:
        raise UnicodeError
    return content.decode(encoding)


def size_of(text: str) -> int:
    """In bytes of UTF-8, which is what a limit in KiB counts."""
    return len(text.encode(errors="surrogatepass"))


def storable(text: str) -> str:
    """For notes and output, which are kept without those characters rather than refused."""
    return text.replace("\0", "").encode(errors="replace").decode()
