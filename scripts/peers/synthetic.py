"""Made-up LLVM IR of any length and depth. It keeps 24 values live under a cap of 16 VGPRs, so it spills throughout."""

import re

LIVE = 24


class Kernel:
    def __init__(self):
        self.lines, self.count, self.block = ["entry:"], 0, "entry"
        lane = self.value("call i32 @llvm.amdgcn.workitem.id.x()")
        self.row = self.value(f"getelementptr i32, ptr addrspace(1) %out, i32 {lane}")
        self.live = [self.value(f"load volatile i32, ptr addrspace(1) {self.row}") for _ in range(LIVE)]

    def name(self):
        self.count += 1
        return f"n{self.count}"

    def value(self, text):
        name = "%" + self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def branch(self, how, to):
        self.lines += [f"br {how}", f"{to}:"]
        self.block = to

    def mix(self, steps):
        for step in range(steps):
            at = step % LIVE
            self.live[at] = self.value(f"{['xor', 'mul', 'sub'][self.count % 3]} i32 {self.live[at]}, {self.live[at - 5]}")

    def test(self):
        return self.value(f"icmp ult i32 {self.live[0]}, {self.live[1]}")

    def divergent_if(self):
        head, then, join, old = self.block, self.name(), self.name(), list(self.live)
        self.branch(f"i1 {self.test()}, label %{then}, label %{join}", then)
        self.mix(16 * LIVE)
        self.branch(f"label %{join}", join)
        self.live = [self.value(f"phi i32 [{a}, %{head}], [{b}, %{then}]") for a, b in zip(old, self.live)]

    def divergent_loops(self, depth):
        before, head, end, old = self.block, self.name(), self.name(), self.live
        self.branch(f"label %{head}", head)
        first, self.live = len(self.lines), [self.value("phi i32") for _ in old]
        self.mix(LIVE)
        if depth > 1:
            self.divergent_loops(depth - 1)
        self.mix(LIVE)
        for at, (a, b) in enumerate(zip(old, self.live)):
            self.lines[first + at] += f" [{a}, %{before}], [{b}, %{self.block}]"
        self.branch(f"i1 {self.test()}, label %{head}, label %{end}", end)

    def text(self):
        stores = [f"store volatile i32 {it}, ptr addrspace(1) {self.row}" for it in self.live]
        head = ['target triple = "amdgcn-amd-amdhsa"', 'define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-num-vgpr"="16" {']
        return "\n".join([*head, *self.lines, *stores, "ret void", "}"])


def with_more_ifs(mir, count):
    """The MIR of two `divergent_if`s, with the second repeated. llc's passes before allocation take too long on so many."""
    start, second, end = re.split(r"(?m)^(?=  bb\.[24]\b)", mir)
    registers = lambda text: set(map(int, re.findall(r"%(\d+)", text[text.index("  bb.") :])))
    own, stride = registers(second) - registers(start), max(registers(start) | registers(second) | registers(end)) + 1
    # Each join restores the mask that the `if` before it saved.
    first_mask, second_mask = (int(re.search(r"S_OR_B\d+ \$exec\w*, %(\d+)", text)[1]) for text in (second, end))

    def repeat(text, n):
        def register(found):
            number = int(found[1])
            if number == first_mask and n > 0:
                return f"%{second_mask + (n - 1) * stride}"
            return f"%{number + n * stride * (number in own)}"

        return re.sub(r"%(\d+)", register, re.sub(r"bb\.(\d+)(\.n\d+)?", lambda it: f"bb.{int(it[1]) + 2 * n}", text))

    return start + "".join(repeat(second, n) for n in range(count - 1)) + repeat(end, count - 2)


def program(size: int) -> str:
    """A `.wave` program: `size` divergent branches of 100 statements each."""
    lines = ["output out[16]", "%v0: i32 = load out[0]"]
    for n in range(size):
        lines += [f"%c{n}: i1 = ult %v{n}, {n + 1 << 20}", f"%v{n + 1}: i32 = if %c{n} {{", f"%t{n}_0: i32 = lane_id"]
        lines += [f"%t{n}_{k + 1}: i32 = {['xor', 'mul', 'sub'][k % 3]} %t{n}_{k}, {f'%t{n}_{k - 7}' if k > 7 else f'%v{n}'}" for k in range(97)]
        lines += [f"yield %t{n}_97", f"}} else {{ yield %v{n} }}"]
    return "\n".join([*lines, f"store out[1], %v{size}"])
