"""Triton wants a compiler beside each driver. Ours takes no target, so that AMD's own compiles every kernel."""

from triton.backends.amd import compiler as amd  # type: ignore[import-not-found, import-untyped, unused-ignore]


class NoCompiler(amd.HIPBackend):
    @staticmethod
    def supports_target(target: object) -> bool:
        return False
