"""Addresses as emustub's own commands take them."""

import re

import gdb


def evaluate(expression: str) -> int:
    value = gdb.parse_and_eval(expression)
    if value.type.code in (gdb.TYPE_CODE_FUNC, gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_ERROR):
        value = value.address
    return int(value) % (1 << 8 * int(gdb.lookup_type("void").pointer().sizeof))


def parse_address(text: str) -> int:
    """One of gdb's expressions, in which a bare number is hexadecimal."""
    number = re.fullmatch(r"(?:ram:)?(?:0x)?([0-9a-f][0-9a-f_]*)h?", text, re.IGNORECASE)
    try:
        if not number or text[0].isalpha():
            return evaluate(text.lstrip("*"))
    except gdb.error as error:
        if not number:
            raise gdb.GdbError(str(error))
    assert number
    return evaluate("0x" + number[1].replace("_", ""))


def install() -> None:
    """This only serves the other features."""
