"""Parses AMD's pseudocode into nested tuples, each of which starts with its kind."""

import re
from typing import Any

from .numbers import F16, F32, F64, integer, rounded

Node = tuple[Any, ...]

TOKEN = re.compile(r"\d+'(?:BF|[BFIU])\b|(?:\d+')?(?:0x[\da-fA-F]+|\d+(?:\.\d+)?)[ULF]*|\w+|<<|>>|===|[<>=!+-]=|<>|&&|\|\||\*\*|[+-]:|\S")
NUMBER = re.compile(r"(?:(\d+)')?(0x[\da-fA-F]+|[\d.]+)([ULF]*)")
LEVELS = [["||"], ["&&"], ["|"], ["^"], ["&"], ["==", "===", "!=", "<>"], ["<", "<=", ">", ">="], ["<<", ">>"], ["+", "-"], ["*", "/", "%"], ["**"]]
ENDS = {"elsif", "else", "endif", "endfor", ")", ""}


def type_name(cast: str) -> str:
    """From `32'F` to `f32`."""
    width, letters = cast.split("'")
    return letters.lower() + width


class Parser:
    def __init__(self, text: str) -> None:
        self.tokens = [*TOKEN.findall(re.sub(r"//.*", "", text)), ""][::-1]

    def take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in wanted else ""

    def expect(self, wanted: str) -> str:
        if not self.take(wanted):
            raise SyntaxError(f"`{wanted}` is wanted before `{' '.join(self.tokens[:-6:-1])}`")
        return wanted

    def block(self) -> Node:
        statements = []
        while self.tokens[-1] not in ENDS:
            if not self.take(";"):
                statements.append(self.statement())
        return ("block", statements)

    def statement(self) -> Node:
        if self.take("if"):
            return self.choice()
        if self.take("for"):
            name, _, first = self.tokens.pop(), self.expect("in"), self.expression()
            _, last, _, body = self.expect(":"), self.expression(), self.expect("do"), self.block()
            self.expect("endfor")
            return ("for", name, first, last, body)
        if self.take("declare"):
            name, _, kind = self.tokens.pop(), self.expect(":"), type_name(self.tokens.pop())
            return ("declare", name, kind, self.listed("]")[0] if self.take("[") else None)
        if self.take("break"):
            return ("break",)
        if self.take("return"):
            return ("return", self.expression())
        return self.assignment()

    def choice(self) -> Node:
        condition, _, then = self.expression(), self.expect("then"), self.block()
        if self.take("elsif"):
            return ("if", condition, then, self.choice())
        otherwise = self.block() if self.take("else") else ("block", [])
        self.expect("endif")
        return ("if", condition, then, otherwise)

    def assignment(self) -> Node:
        target = self.expression()
        if operator := self.take("+=", "-="):
            return ("assign", target, ("binary", operator[0], target, self.expression()))
        if not self.take("="):
            return target
        if not self.take("lambda"):
            return ("assign", target, self.assignment())
        _, parameters, _, body = self.expect("("), self.listed(")"), self.expect("("), self.block()
        self.expect(")")
        return ("define", target[1], [name for _, name in parameters], body)

    def listed(self, end: str) -> list[Node]:
        items = []
        while not self.take(end):
            items.append(self.expression())
            self.take(",")
        return items

    def expression(self) -> Node:
        condition = self.binary(0)
        if not self.take("?"):
            return condition
        then, _, otherwise = self.expression(), self.expect(":"), self.expression()
        return ("if", condition, then, otherwise)

    def binary(self, level: int) -> Node:
        if level == len(LEVELS):
            operator = self.take("-", "+", "~", "!")
            return ("unary", operator, self.binary(level)) if operator else self.selected()
        left = self.binary(level + 1)
        while operator := self.take(*LEVELS[level]):
            left = ("binary", operator, left, self.binary(level + 1))
        return left

    def selected(self) -> Node:
        node = self.primary()
        while opening := self.take(".", "["):
            if opening == ".":
                node = ("view", node, self.tokens.pop())
                continue
            first, colon = self.expression(), self.take(":", "+:")
            node = ("slice", node, colon, first, self.expression()) if colon else ("index", node, first)
            self.expect("]")
        return node

    def primary(self) -> Node:
        token = self.tokens.pop()
        if token in ("(", "{"):
            return self.listed(")")[0] if token == "(" else ("join", self.listed("}"))
        if number := NUMBER.fullmatch(token):
            width, digits, suffix = number.groups()
            if "." in digits:
                return ("constant", rounded(float(digits), F16 if width else F32 if suffix else F64))
            is_signed = "U" not in suffix and not (width and digits.startswith("0x"))
            return ("constant", integer(int(digits, 0), int(width or (64 if "L" in suffix else 32)), is_signed))
        if "'" in token:
            self.expect("(")
            return ("cast", self.listed(")")[0], type_name(token))
        return ("call", token, self.listed(")")) if self.take("(") else ("name", token)


def parse(text: str) -> Node:
    # A zero that is written with its sign means just that one of the two.
    parser = Parser(re.sub(r"== \+?((?<=\+)0\.0|-0\.0)", r"=== \1", text))
    block = parser.block()
    if parser.tokens != [""]:
        raise SyntaxError(f"`{parser.tokens[-1]}` is out of place")
    return block
