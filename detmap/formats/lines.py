"""Walk the lines of a text at a cost that follows its rows, however many empty ones lie between."""

import re
from collections.abc import Iterator


class Lines:
    """The lines that hold something. A StringIO would hold the text again, at four bytes a character."""

    def __init__(self, text: str, next_line: re.Pattern[str]) -> None:
        """The pattern steps over what is skipped, and has the line as its first group."""
        self.text, self.next_line, self.number, self.at = text, next_line, 1, 0
        self.line_end = "\n" if "\n" in text else "\r"

    def __iter__(self) -> Iterator[str]:
        while match := self.next_line.match(self.text, self.at):
            self.number += self.text.count(self.line_end, self.at, match.start(1))
            self.at = match.end()
            yield match[1]
