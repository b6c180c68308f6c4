"""LLVM's disassembler and assembler. An instruction's bits are one integer, first byte lowest."""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

MAX_BYTES = 24


class Llvm:
    def __init__(self, target, features=""):
        self.target, self.features = target, features
        self.waves = (32, 64) if target.startswith("gfx1") else (64,)
        # The library, unlike llvm-mc, says where each instruction ends and which ones it refuses.
        self.library = ctypes.CDLL("libLLVM-22.so")
        for part in ["TargetInfo", "TargetMC", "Disassembler"]:
            getattr(self.library, f"LLVMInitializeAMDGPU{part}")()
        create = self.library.LLVMCreateDisasmCPUFeatures
        create.restype = ctypes.c_void_p
        self.contexts = {
            wave: ctypes.c_void_p(
                create(b"amdgcn-amd-amdhsa", target.encode(), f"+wavefrontsize{wave}{features}".encode(), None, 0, None, None)
            )
            for wave in self.waves
        }
        self.buffer = ctypes.create_string_buffer(512)
        with tempfile.NamedTemporaryFile(suffix=".so") as guard:
            subprocess.run(["cc", "-O1", "-shared", "-fPIC", Path(__file__).with_name("guard.c"), "-o", guard.name], check=True)
            self.guard = ctypes.CDLL(guard.name)

    def disassemble(self, bits, wave=None):
        """The text and the size in bytes of the instruction that `bits` start with, or ("", 0)."""
        data = bits.to_bytes(MAX_BYTES, "little")
        context = self.contexts[wave or self.waves[0]]
        size = self.guard.guarded(self.library.LLVMDisasmInstruction, context, data, MAX_BYTES, self.buffer, len(self.buffer))
        return (" ".join(self.buffer.value.decode().split()), size) if size else ("", 0)

    def text(self, bits, wave=None):
        return self.disassemble(bits, wave)[0]

    def assemble(self, texts):
        """Maps each of the texts that llvm-mc accepts to its bits. `refusals` then says why it refused the others."""
        texts = sorted({text for text in texts if text and "/*" not in text})
        command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={self.target}", f"-mattr={self.features}", "-show-encoding"]
        result = subprocess.run(command, input="".join(f"L{n}: {text}\n" for n, text in enumerate(texts, 1)), capture_output=True, text=True)
        refused = {int(line): why for line, why in re.findall(r"^<stdin>:(\d+):\d+: error: (.*)", result.stderr, re.M)}
        self.refusals = {texts[line - 1]: why for line, why in refused.items()}
        return {
            texts[int(line) - 1]: int.from_bytes(bytes.fromhex(re.sub("0x|,", "", encoding)), "little")
            for line, encoding in re.findall(r"^L(\d+):\n\t.*encoding: \[([^A\n]*)\]$", result.stdout, re.M)
            if int(line) not in refused
        }

    def canonical(self, candidates):
        """Maps each of the candidates whose text assembles back to the same bits to that text."""
        read = {bits: self.disassemble(bits) for bits in candidates}
        assembled = self.assemble(text for text, _ in read.values())
        return {
            bits: text for bits, (text, size) in read.items() if assembled.get(text) == bits % (1 << 8 * size)
        }
