"""LLVM's disassembler and assembler. An instruction's bits are one integer, first byte lowest."""

import ctypes
import re
import subprocess

MAX_BYTES = 20


class Llvm:
    def __init__(self, target):
        self.target = target
        # The library, unlike llvm-mc, says where each instruction ends and which ones it refuses.
        self.library = ctypes.CDLL("libLLVM-22.so")
        for part in ["TargetInfo", "TargetMC", "Disassembler"]:
            getattr(self.library, f"LLVMInitializeAMDGPU{part}")()
        create = self.library.LLVMCreateDisasmCPUFeatures
        create.restype = ctypes.c_void_p
        self.contexts = {
            wave: ctypes.c_void_p(
                create(b"amdgcn-amd-amdhsa", target.encode(), b"+wavefrontsize%d" % wave, None, 0, None, None)
            )
            for wave in (32, 64)
        }
        self.buffer = ctypes.create_string_buffer(512)

    def disassemble(self, bits, wave=32):
        """The text and the size in bytes of the instruction that `bits` start with, or ("", 0)."""
        data = bits.to_bytes(MAX_BYTES, "little")
        size = self.library.LLVMDisasmInstruction(
            self.contexts[wave], data, MAX_BYTES, 0, self.buffer, len(self.buffer)
        )
        return (self.buffer.value.decode().strip(), size) if size else ("", 0)

    def text(self, bits, wave=32):
        return self.disassemble(bits, wave)[0]

    def assemble(self, texts):
        """Maps each of the texts that llvm-mc accepts to its bits."""
        texts = sorted({text for text in texts if text and "/*" not in text})
        command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={self.target}", "-show-encoding"]
        result = subprocess.run(command, input="\n".join(texts) + "\n", capture_output=True, text=True)
        refused = {int(line) for line in re.findall(r"^<stdin>:(\d+):\d+: error", result.stderr, re.M)}
        accepted = [text for line, text in enumerate(texts, 1) if line not in refused]
        encodings = re.findall(r"encoding: \[(.*)\]", result.stdout)
        return {
            text: int.from_bytes(bytes.fromhex(re.sub("0x|,", "", encoding)), "little")
            for text, encoding in zip(accepted, encodings, strict=True)
        }

    def canonical(self, candidates):
        """Maps each of the candidates whose text assembles back to the same bits to that text."""
        read = {bits: self.disassemble(bits) for bits in candidates}
        assembled = self.assemble(text for text, _ in read.values())
        return {
            bits: text for bits, (text, size) in read.items() if assembled.get(text) == bits % (1 << 8 * size)
        }
