"""One-token mutants of the kernels in OpenCL C."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

NUMBER = r"(?<![\w.])(?:0x[0-9a-fA-F]+|[1-9]\d*|0)(?![\w.])"
SWAPS = {
    "bound": {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="},
    "shift": {"<<": ">>", ">>": "<<", "<<=": ">>=", ">>=": "<<="},
    "operator": {
        "+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "&": "|", "|": "&", "^": "|", "&&": "||", "||": "&&",
        "+=": "-=", "-=": "+=", "*=": "+=", "min": "max", "max": "min", "fmin": "fmax", "fmax": "fmin",
    },
    "index": {"get_global_id": "get_local_id", "get_local_id": "get_global_id", "get_group_id": "get_local_id"},
    "stride": {"get_global_size": "get_local_size", "get_local_size": "get_global_size"},
}
KERNEL = re.compile(r"\b_*kernel\s+void\s+(\w+)(?=\s*\()")
KINDS = list(SWAPS)
TOKEN = re.compile(r"[\d.]+[eE][-+]\d+\w*|\d[\w.]*|\w+|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^<>=!]=|\S")


@dataclass(frozen=True)
class Mutation:
    kernel: str
    kind: str
    start: int
    old: str
    new: str

    def applied(self, source: str) -> str:
        return source[: self.start] + self.new + source[self.start + len(self.old) :]

    def place(self, source: str) -> str:
        lines = source[: self.start].split("\n")
        return f"{len(lines)}:{len(lines[-1]) + 1}"


def bodies(source: str) -> Iterator[tuple[str, list[re.Match[str]]]]:
    """The name of each kernel, and the tokens of its body."""
    blank: Callable[[re.Match[str]], str] = lambda found: " " * len(found[0])
    code = re.sub(r'/\*.*?\*/|//[^\n]*|"[^"\n]*"|^[ \t]*#(?:\\\n|[^\n])*', blank, source, flags=re.DOTALL | re.MULTILINE)
    for head in re.finditer(KERNEL.pattern + r"[^{;]*\{", code):
        depth, tokens = 1, []
        for token in TOKEN.finditer(code, head.end()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if not depth:
                break
            tokens.append(token)
        yield head[1], tokens


def mutations(source: str) -> Iterator[Mutation]:
    """Some give a source that does not compile."""
    for kernel, tokens in bodies(source):
        words = ["", *(token[0] for token in tokens), ""]
        depths = [0]
        for word in words[1:]:
            depths.append(depths[-1] + (word == "[") - (word == "]"))
        is_name = [bool(re.fullmatch(r"[a-z_]\w*", word)) and after not in ("(", "[") for word, after in zip(words, [*words[1:], ""])]
        subscripts = sorted({word for at, word in enumerate(words) if depths[at] and is_name[at]})
        for at, token in enumerate(tokens, 1):
            word, around = token[0], {words[at - 1], words[at + 1]}
            changes = [(kind, swaps[word]) for kind, swaps in SWAPS.items() if word in swaps]
            if re.fullmatch(NUMBER, word):
                if around & {"<<", ">>", "<<=", ">>="}:
                    kind = "shift"
                elif around & {"*", "+=", "*="}:
                    kind = "stride"
                else:
                    kind = "index" if depths[at] or words[at - 2].startswith("get_") else "bound"
                changes += [(kind, str(int(word, 0) + step)) for step in (1, -1) if int(word, 0) + step >= 0]
            elif word in subscripts and is_name[at] and (depths[at] or "*" in around):
                other = subscripts[(subscripts.index(word) + 1) % len(subscripts)]
                changes += [("stride" if "*" in around else "index", other)] * (other != word)
            yield from (Mutation(kernel, kind, token.start(), word, new) for kind, new in changes)
