"""Walk a JSON file by byte position, and hand the small parts to Python's `json`."""

import contextlib
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.formats.files import decoded, padded, read_padded
from detmap.kernels.scan import json_syntax as syntax
from detmap.kernels.scan.numbers import PADDING
from detmap.kernels.scan.tokens import LENGTH_BITS, list_tokens

MOST_SECTIONS = 1000


class Document:
    """`text` is the file's bytes, padded."""

    def __init__(self, text: np.ndarray, name: str) -> None:
        self.name = name
        encoding = json.detect_encoding(text[:-PADDING][:4].tobytes())
        if not encoding.startswith("utf-8"):
            text = padded(decoded(text[:-PADDING].tobytes()).encode())
        self.text, self.size = text, len(text) - PADDING
        self.start = syntax.end_of_space(text, 3 if encoding == "utf-8-sig" else 0)

    @classmethod
    def read(cls, path: str, threads: int | None = None) -> "Document":
        return cls(read_padded(path, threads), path)

    def refusal(self, at: int, too_deep: bool = False) -> InputError:
        before = self.text[:at].tobytes()
        line, column = (
            before.count(b"\n") + 1,
            len(before[before.rfind(b"\n") + 1 :].decode("utf-8-sig", "replace")) + 1,
        )
        found = self.text[at : min(at + 20, self.size)].tobytes()
        if too_deep:
            cause = f"values are nested past the limit of {syntax.DEEPEST} levels. Remove that field."
        elif at == self.start == self.size:
            cause = "the file is empty. A file without detections holds []."
        elif at >= self.size:
            cause = "the JSON stops in the middle. The file is truncated: save or upload it again."
        elif found[0] >= 0x80 and found.decode(errors="replace")[0] == "\ufffd":
            cause = "this is not Unicode text. Save the file as UTF-8."
        else:
            cause = (
                f"{shown(found.decode(errors='replace'))} is not valid JSON here. Write the file with a JSON library."
            )
        return InputError(cause, where=f"{self.name}, line {line}, column {column}")

    def checked(self, end: int) -> int:
        """A position from a scanner, unless it is a fault."""
        if end < 0:
            raise self.refusal(*syntax.read_fault(end))
        return end

    def skip_space(self, at: int) -> int:
        return syntax.end_of_space(self.text, at)

    def skip(self, at: int) -> int:
        return self.checked(syntax.end_of_value(self.text, at))

    def value(self, at: int) -> tuple[Any, int]:
        """The value that starts here, and its end."""
        end = self.skip(at)
        return self.parse(self.text[at:end].tobytes()), end

    def values_of(self, tokens: np.ndarray) -> list[Any]:
        listed = np.empty(int((tokens % (1 << LENGTH_BITS)).sum()) + len(tokens), np.uint8)
        list_tokens(self.text, tokens, listed)
        return self.parse(b"[" + listed[:-1].tobytes() + b"]")

    def glance(self, at: int) -> Any:
        """The value that starts here, or None if it is broken or too large to parse at no cost."""
        with contextlib.suppress(InputError):
            if (end := self.skip(at)) - at < 1 << 20:
                return self.parse(self.text[at:end].tobytes())
        return None

    def parse(self, valid: bytes) -> Any:
        try:
            return json.loads(valid.decode(errors="surrogatepass"))
        except ValueError:
            raise InputError(f"{self.name} holds an integer of thousands of digits. Remove it.") from None

    def _expect(self, at: int, byte: int) -> int:
        if self.text[at] != byte:
            raise self.refusal(at)
        return self.skip_space(at + 1)

    def sections(self, readers: dict[str, Callable[[int], tuple[Any, int]]]) -> dict[str, Any]:
        """Read the wanted keys of the outermost object. The other keys map to None."""
        sections: dict[str, Any] = {}
        at = self._expect(self.start, syntax.OPEN_OBJECT)
        for count in range(MOST_SECTIONS):
            if self.text[at] == syntax.CLOSE_OBJECT:
                self.finish(at + 1)
                return sections
            at = self._expect(at, syntax.COMMA) if count else at
            self._expect(at, syntax.QUOTE)
            key, at = self.value(at)
            if key in readers and key in sections:
                raise InputError(f"{self.name} has the key {shown(key)} twice. Merge the two lists.")
            at = self._expect(self.skip_space(at), syntax.COLON)
            sections[key], at = readers[key](at) if key in readers else (None, self.skip(at))
            at = self.skip_space(at)
        raise InputError(f"{self.name} is an object of over {MOST_SECTIONS} keys. COCO results are one flat list.")

    def finish(self, end: int) -> None:
        """Refuse anything after the outermost value."""
        at = self.skip_space(end)
        if self.text[at] in (syntax.OPEN_ARRAY, syntax.OPEN_OBJECT):
            raise InputError(
                f"{self.name} holds several JSON values in a row, as JSON Lines or appending writes them. "
                "Join them into one list."
            )
        if at != self.size:
            raise self.refusal(at)
