"""Evaluates parsed pseudocode, for one lane of a wave."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import library
from .numbers import FORMATS, Float, Int, Number, Power, integer, quotient, rounded, scaled, truth, viewed
from .syntax import Node, parse

# The names of operands, and the numbers by which `VGPR[lane][SRC0]` reaches them.
OPERANDS = ["S0", "S1", "S2", "D0"]
NUMBERS = {name: Int(n, 32) for n, name in enumerate(["SRC0", "SRC1", "SRC2", "VDST"])}
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {"==": operator.eq, "!=": operator.ne, "<>": lambda a, b: a < b or a > b}
COMPARISONS |= {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": quotient}
ARITHMETIC |= {"&": operator.and_, "|": operator.or_, "^": operator.xor, "<<": operator.lshift, ">>": operator.rshift}


@dataclass
class Register:
    bits: int
    width: int
    written: int = 0


class Leave(Exception):
    """`break`, or `return` with its value."""


def binary(symbol: str, a: Any, b: Any) -> Any:
    if symbol in COMPARISONS:
        return truth(COMPARISONS[symbol](a.value, b.value))
    if symbol == "===":
        return truth(a.value == b.value and math.copysign(1, a.value) == math.copysign(1, b.value))
    if symbol == "**":
        return Power(b.value)
    if isinstance(a, Power) or isinstance(b, Power):
        return scaled(b, a.exponent) if isinstance(a, Power) else scaled(a, b.exponent)
    if isinstance(a, Float):
        wider = b.format if isinstance(b, Float) and b.width > a.width else a.format
        return rounded(ARITHMETIC[symbol](a.value, b.value), wider)
    # As in C, the wider operand decides, and nothing is narrower than 32 bits.
    if symbol in ("<<", ">>"):
        return integer(ARITHMETIC[symbol](a.value, b.value), max(a.width, 32), a.signed)
    is_signed = a.signed and b.signed if a.width == b.width else max(a, b, key=lambda it: it.width).signed
    return integer(ARITHMETIC[symbol](a.value, b.value), max(a.width, b.width, 32), is_signed)


def unary(symbol: str, x: Number) -> Number:
    if symbol in "+!":
        return x if symbol == "+" else truth(not x.value)
    if isinstance(x, Float):
        return Float(x.bits ^ x.format.sign, x.format)
    return integer(-x.value if symbol == "-" else ~x.value, x.width, x.signed)


parsed = functools.cache(parse)
conversion = functools.cache(library.conversion)


@dataclass
class Lane:
    """`wave` has the operands of every lane, and `texts` the pseudocode of the instructions that may be called."""

    texts: dict[str, str]
    wave: list[dict[str, Register]]
    registers: dict[str, Register]
    given: dict[str, Any]
    variables: dict[str, Any] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)

    def run(self, node: Node) -> Any:
        return getattr(self, "on_" + node[0])(*node[1:])

    def on_block(self, statements: list[Node]) -> Any:
        """The value of the last statement, which is that of a function with no `return`."""
        return [None, *map(self.run, statements)][-1]

    def on_if(self, condition: Node, then: Node, otherwise: Node) -> Any:
        return self.run(then if self.run(condition).value else otherwise)

    def on_for(self, name: str, first: Node, last: Node, body: Node) -> None:
        try:
            for n in range(self.run(first).value, self.run(last).value + 1):
                self.variables[name] = Int(n, 32, True)
                self.run(body)
        except Leave as leave:
            if leave.args:
                raise

    def on_break(self) -> None:
        raise Leave

    def on_return(self, value: Node) -> None:
        raise Leave(self.run(value))

    def on_declare(self, name: str, kind: str, count: Node | None) -> None:
        zero = viewed(Int(0, 32), kind)
        if name not in self.given:
            self.variables[name] = library.TABLES.get(name) or ([zero] * self.run(count).value if count else zero)
            self.types[name] = kind

    def on_define(self, name: str, parameters: list[str], body: Node) -> None:
        def function(*arguments: Number) -> Any:
            try:
                return Lane(self.texts, self.wave, {}, self.given, dict(zip(parameters, arguments, strict=True))).run(body)
            except Leave as leave:
                return leave.args[0]

        self.variables[name] = function

    def on_constant(self, value: Number) -> Number:
        return value

    def on_name(self, name: str) -> Any:
        if register := self.registers.get(name):
            return Int(register.bits, register.width)
        for names in (self.variables, self.given, NUMBERS, library.CONSTANTS):
            if name in names:
                return names[name]
        raise NameError(name)

    def on_unary(self, symbol: str, operand: Node) -> Number:
        return unary(symbol, self.run(operand))

    def on_binary(self, symbol: str, left: Node, right: Node) -> Any:
        a = self.run(left)
        if symbol in ("&&", "||"):
            return truth(self.run(right).value if bool(a.value) == (symbol == "&&") else a.value)
        if right[:2] == ("view", ("name", "DENORM")):
            return truth(0 < a.bits & a.format.sign - 1 < 1 << a.format.fraction)
        return binary(symbol, a, self.run(right))

    def on_cast(self, operand: Node, kind: str) -> Any:
        x = self.run(operand)
        return x if isinstance(x, Power) else viewed(x, kind)

    def on_view(self, whole: Node, kind: str) -> Number:
        x = self.run(whole)
        return x[kind] if isinstance(x, dict) else viewed(x, kind)

    def on_join(self, parts: list[Node]) -> Int:
        return functools.reduce(lambda a, b: Int(a.bits << b.width | b.bits, a.width + b.width), map(self.run, parts))

    def bounds(self, colon: str, first: Node, second: Node) -> tuple[int, int]:
        a, b = self.run(first).value, self.run(second).value
        return (a, b) if colon == ":" else (a + b - 1, a)

    def on_slice(self, whole: Node, colon: str, first: Node, second: Node) -> Int:
        high, low = self.bounds(colon, first, second)
        # A view of a register does not hide its higher bits.
        bits = self.run(whole[1] if whole[0] == "view" and whole[1][0] == "name" and whole[1][1] in OPERANDS else whole).bits
        part = integer(bits >> min(high, low), abs(high - low) + 1, False)
        return part if high >= low else Int(int(f"{part.value:0{part.width}b}"[::-1], 2), part.width)

    def vgpr(self, node: Node) -> Register | None:
        if node[0] == "index" and node[1][:2] == ("index", ("name", "VGPR")):
            return self.wave[self.run(node[1][2]).value][OPERANDS[self.run(node[2]).value]]
        return None

    def on_index(self, whole: Node, index: Node) -> Any:
        if register := self.vgpr(("index", whole, index)):
            return Int(register.bits, register.width)
        x, n = self.run(whole), self.run(index).value
        return x[n] if isinstance(x, list) else truth(x.bits >> n & 1)

    def on_call(self, name: str, nodes: list[Node]) -> Any:
        arguments = [self.run(node) for node in nodes]
        if function := self.variables.get(name) or library.FUNCTIONS.get(name):
            return function(*arguments)
        if convert := conversion(name):
            return convert(self.on_name("ROUND_MODE"), *arguments)
        registers = {operand: Register(it.bits, it.width) for operand, it in zip(OPERANDS, arguments, strict=False)}
        registers["D0"] = result = Register(0, 64)
        Lane(self.texts, self.wave, registers, self.given).run(parsed(self.texts[name]))
        kind = name.rsplit("_", 1)[1]
        return viewed(Int(result.bits, 64), kind if kind in FORMATS else f"{kind[0]}{result.written.bit_length()}")

    def on_assign(self, target: Node, source: Node) -> Any:
        value = self.run(source)
        if target[0] != "join":
            self.store(target, value)
            return value
        for part in reversed(target[1]):
            self.store(part, value)
            value = Int(value.bits >> int(part[2][1:]), value.width)
        return value

    def store(self, target: Node, value: Any) -> None:
        if target[0] == "name" and target[1] not in self.registers:
            self.variables[target[1]] = viewed(value, self.types[target[1]]) if target[1] in self.types else value
        elif target[0] == "index" and target[1][0] == "name" and isinstance(array := self.variables.get(target[1][1]), list):
            array[self.run(target[2]).value] = viewed(value, self.types[target[1][1]])
        elif target[:2] != ("view", ("name", "TRAPSTS")):
            self.store_bits(target, value)

    def store_bits(self, target: Node, value: Number) -> None:
        """The outermost selection says how many bits are written, and all of them together say where."""
        low, width = 0, None
        while target[0] != "name" and not self.vgpr(target):
            if target[0] == "view" and width is None:
                value = viewed(value, target[2])
                width = value.width
            elif target[0] != "view":
                high, first = self.bounds(*target[2:]) if target[0] == "slice" else self.bounds(":", target[2], target[2])
                low, width = low + first, width or high - first + 1
            target = target[1]
        register = self.vgpr(target) or self.registers.get(target[1])
        if is_variable := register is None:
            old = self.variables.get(target[1], Int(0, 32))
            register = Register(old.bits, old.width)
        assert register
        mask = (1 << (width or register.width)) - 1 << low
        register.bits = register.bits & ~mask | (value.bits if isinstance(value, Float) else value.value) << low & mask
        register.written |= mask
        if is_variable:
            self.variables[target[1]] = Int(register.bits, max(register.width, mask.bit_length()))
