"""Number the distinct texts among tokens. A token is a text's position above its length."""

from detmap.kernels.compiling.machine import multiply_high, multiply_low, word_at
from detmap.kernels.compiling.runtime import Bytes, Indexes, Integers, inlined, kernel
from detmap.kernels.scan.json_syntax import COMMA

LENGTH_BITS = 16


@inlined
def _token_word(text: Bytes, token: int, offset: int) -> int:
    rest = (token & ((1 << LENGTH_BITS) - 1)) - offset
    return word_at(text, (token >> LENGTH_BITS) + offset) << (8 * max(8 - rest, 0))


@inlined
def _same_text(text: Bytes, token: int, other: int) -> bool:
    length = token & ((1 << LENGTH_BITS) - 1)
    if length != other & ((1 << LENGTH_BITS) - 1):
        return False
    difference = 0
    for offset in range(0, length, 8):
        difference |= _token_word(text, token, offset) ^ _token_word(text, other, offset)
    return difference == 0


@kernel
def number_tokens(text: Bytes, tokens: Integers, seed: int, table: Indexes, distinct: Integers) -> int:
    """Replace each token by the place of its text in `distinct`, and return how many there are.

    `table` starts as zeros and is longer than `tokens`. `seed` is odd, and secret so that no file can
    be written to collide.
    """
    count, code = 0, 0
    for row in range(len(tokens)):
        token = tokens[row]
        if count == 0 or not _same_text(text, token, distinct[code]):
            mixed = seed
            for offset in range(0, token & ((1 << LENGTH_BITS) - 1), 8):
                mixed ^= _token_word(text, token, offset)
                mixed = multiply_low(mixed, seed) ^ multiply_high(mixed, seed)
            slot = multiply_high(multiply_low(mixed, seed), len(table))
            while table[slot] and not _same_text(text, token, distinct[table[slot] - 1]):
                slot = slot + 1 if slot + 1 < len(table) else 0
            if table[slot] == 0:
                distinct[count] = token
                count += 1
                table[slot] = count
            code = table[slot] - 1
        tokens[row] = code
    return count


@kernel
def list_tokens(text: Bytes, tokens: Integers, listed: Bytes) -> None:
    """Copy the texts end to end, with a comma after each."""
    used = 0
    for token in tokens:
        for offset in range(token & ((1 << LENGTH_BITS) - 1)):
            listed[used] = text[(token >> LENGTH_BITS) + offset]
            used += 1
        listed[used] = COMMA
        used += 1
