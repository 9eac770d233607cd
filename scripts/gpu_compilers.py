"""Compiles one OpenCL kernel for a real GPU without the GPU, and reads what the compiler tells of it."""

import functools
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG = ["clang-15", "-x", "cl", "-cl-std=CL1.2", "-O3", "-w", "-S", "-fverbose-asm"]


class CompileError(Exception):
    """The compiler refused the kernel, or its report could not be read."""


@dataclass
class Compiled:
    """What a compiler made of a kernel."""

    registers: int
    # The work-items that issue together.
    lanes: int
    local_bytes: int
    # Spilled registers and private arrays, which both live in slow memory.
    memory_bytes: int
    # The instructions of the loop with the most multiply-adds, by kind; "all" counts every one.
    loop: dict[str, int]


@dataclass(frozen=True)
class Target:
    """A GPU, and what one of its compute units holds."""

    described: str
    architecture: str
    compile: Callable[["Target", Path, int], Compiled]
    units: int
    local_bytes: int
    # The most warps or wavefronts on one unit, given the registers of each work-item.
    waves: Callable[[int], int]

    def resident_groups(self, kernel: Compiled, group_size: int, local_bytes: int) -> int:
        by_registers = self.waves(kernel.registers) // -(-group_size // kernel.lanes)
        return min(by_registers, self.local_bytes // max(local_bytes, kernel.local_bytes, 1))


def run(command: list[str], folder: Path, **variables: str) -> str:
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=False)
    if done.returncode:
        raise CompileError((done.stdout + done.stderr).strip()[-2000:])
    return done.stdout + done.stderr


def number(pattern: str, text: str) -> int:
    """A figure that the report must hold: a compiler that words it differently must not pass for a clean one."""
    match = re.search(pattern, text)
    if not match:
        raise CompileError(f"the compiler's report has no `{pattern}`")
    return int(match[1])


@functools.cache
def package_file(package: str, name: str) -> Path:
    return next(Path(line) for line in run(["dpkg", "-L", package], ROOT).splitlines() if line.endswith("/" + name))


def busiest(loops: list[list[str]], kinds: dict[str, str]) -> dict[str, int]:
    mixes = [
        Counter(kind for line in loop for kind, pattern in kinds.items() if re.search(pattern, line))
        + Counter(all=len(loop))
        for loop in loops
    ]
    return dict(max(mixes, key=lambda mix: (mix["fma"], mix["all"]), default={}))


def llvm_loops(assembly: str) -> list[list[str]]:
    """Each loop's own instructions, by the comments that LLVM puts on its blocks."""
    loops: dict[str, list[str]] = {}
    block, header = "", None
    for line in assembly.splitlines():
        if label := re.match(r"(?:\.L|\$L__)(BB\w+):|(?:;|//) %bb\.", line):
            block, header = label[1] or "", None
        if "Loop Header" in line:
            header = block
        elif member := re.search(r"in Loop: Header=(\w+)", line):
            header = member[1]
        elif header and re.match(r"\s+[a-z@]", line):
            loops.setdefault(header, []).append(line.strip())
    return list(loops.values())


def amd(target: Target, source: Path, _group_size: int) -> Compiled:
    libraries = package_file("rocm-device-libs", "opencl.bc").parent
    flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={target.architecture}", f"--rocm-device-lib-path={libraries}"]
    run([*CLANG, *flags, source.name, "-o", "kernel.s"], source.parent)
    assembly = (source.parent / "kernel.s").read_text()
    # Waits and scheduling hints take no issue slot of the vector unit.
    issued = re.sub(r"\n\s+s_(waitcnt|nop|clause|inst_prefetch)\S*[^\n]*", "", assembly)
    kinds = {
        "fma": r"^v_(pk_)?(fma|fmac|mac|mad|fmaak|fmamk)_f(16|32|64)",
        "global": r"^(global|flat|buffer)_load",
        "global128": r"^(global|flat|buffer)_load_dwordx4",
        "local": r"^ds_read",
        "local128": r"^ds_read(_b128|2(st64)?_b64)",
        "divide": r"^v_rcp_iflag",
    }
    return Compiled(
        registers=number(r"\.vgpr_count:\s+(\d+)", assembly),
        lanes=number(r"\.wavefront_size:\s+(\d+)", assembly),
        local_bytes=number(r"\.group_segment_fixed_size:\s+(\d+)", assembly),
        memory_bytes=number(r"\.private_segment_fixed_size:\s+(\d+)", assembly),
        loop=busiest(llvm_loops(issued), kinds),
    )


def nvidia(target: Target, source: Path, group_size: int) -> Compiled:
    library = str(package_file("libclc-15", "nvptx64--nvidiacl.bc"))
    flags = ["-target", "nvptx64--nvidiacl", "-march=sm_80", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", library]
    # libclc lacks get_global_offset, so another register stands in for it.
    stand_in = "#define get_global_offset(axis) get_group_id(1)\n"
    (source.parent / "nvidia.cl").write_text(stand_in + source.read_text())
    run([*CLANG, *flags, "nvidia.cl", "-o", "kernel.ptx"], source.parent)
    ptx = (source.parent / "kernel.ptx").read_text()
    # The driver's compiler passes the group's size on, which bounds the registers; clang does not.
    ptx = re.sub(r"(\.entry [^)]*\))", rf"\1\n.reqntid {group_size}, 1, 1", ptx)
    (source.parent / "kernel.ptx").write_text(ptx)
    ptxas = next(ROOT.glob("target/tools/lib/*/site-packages/nvidia/cuda_nvcc/bin/ptxas"), shutil.which("ptxas"))
    report = run([str(ptxas or "ptxas"), "-v", f"-arch={target.architecture}", "kernel.ptx"], source.parent)
    kinds = {
        "fma": r"^fma\.",
        "global": r"ld\.global",
        "global128": r"ld\.global.*\.(v4\.[a-z]32|v2\.[a-z]64)",
        "local": r"ld\.shared",
        "local128": r"ld\.shared.*\.(v4\.[a-z]32|v2\.[a-z]64)",
        "divide": r"(div|rem)\.[su]",
    }
    shared = re.search(r"(\d+) bytes smem", report)
    return Compiled(
        registers=number(r"Used (\d+) registers", report),
        lanes=32,
        local_bytes=int(shared[1]) if shared else 0,
        memory_bytes=max(number(r"(\d+) bytes stack frame", report), number(r"(\d+) bytes spill stores", report)),
        loop=busiest(llvm_loops(ptx), kinds),
    )


def intel_loops(assembly: str) -> list[list[str]]:
    """The innermost stretches from a label to a jump back to it."""
    lines = [line for line in assembly.splitlines() if line.strip() and not line.startswith("//")]
    labels = {line.rstrip(": "): at for at, line in enumerate(lines) if re.fullmatch(r"\w+:\s*", line)}
    jumps = [
        (re.search(r"\b(?:while|jmpi|goto\.b)\b.*?(\w+)\s*(?:\{.*)?//", line), at) for at, line in enumerate(lines)
    ]
    spans = [(labels[jump[1]], at) for jump, at in jumps if jump and labels.get(jump[1], at) < at]
    innermost = [span for span in spans if not any(span[0] < start and end < span[1] for start, end in spans)]
    issued = re.compile(r"(?!\w+:|.*\bsync\.(nop|all))")
    return [[line for line in lines[start : end + 1] if issued.match(line)] for start, end in innermost]


def intel(target: Target, source: Path, _group_size: int) -> Compiled:
    dump = source.parent / "dump"
    shutil.rmtree(dump, ignore_errors=True)
    command = ["ocloc", "compile", "-file", source.name, "-device", target.architecture, "-options", "-cl-std=CL1.2 -w"]
    run(command, source.parent, IGC_ShaderDumpEnable="1", IGC_DumpToCustomDir=str(dump))
    tokens = next(dump.glob("*.cos"), None)
    if not tokens:
        raise CompileError("ocloc dumped no kernel")
    report, assembly = tokens.read_text(), tokens.with_suffix(".asm").read_text()
    shutil.rmtree(dump)
    (source.parent / "kernel.s").write_text(assembly)
    lanes = number(r"_simd(\d+)_", tokens.name)
    sizes = re.findall(r"(?:PerThreadScratchSpace|PerThreadPrivateMemorySize)\s*= (\d+)", report)
    local = re.search(r"TotalInlineLocalMemorySize = (\d+)", report)
    return Compiled(
        registers=number(r"numGRF=(\d+)", assembly),
        lanes=lanes,
        local_bytes=int(local[1]) if local else 0,
        memory_bytes=sum(map(int, sizes)),
        loop=busiest(intel_loops(assembly), {"fma": r"\bmad\b.*:d?f\b", "divide": r"math\.i(qot|rem|div)"}),
    )


def per_simd(most: int, registers: int, granule: int) -> Callable[[int], int]:
    """The waves on a unit of four SIMDs, each with `registers` for every lane."""
    return lambda used: 4 * min(most, registers // max(granule, -(-used // granule) * granule))


# Intel's unit is a group of 16 execution units, whose threads each have registers of their own.
TARGETS = {
    "gfx900": Target("amd-gfx900", "gfx900", amd, 64, 64 << 10, per_simd(10, 256, 4)),
    "gfx1030": Target("amd-gfx1030", "gfx1030", amd, 40, 128 << 10, per_simd(16, 1024, 16)),
    "sm_80": Target("nvidia-sm80", "sm_80", nvidia, 108, 164 << 10, per_simd(16, 512, 8)),
    "sm_90": Target("nvidia-sm90", "sm_90", nvidia, 132, 228 << 10, per_simd(16, 512, 8)),
    "xe": Target("intel-xe", "tgllp", intel, 6, 128 << 10, lambda _: 16 * 7),
    "arc": Target("intel-arc", "dg2", intel, 32, 128 << 10, lambda _: 16 * 8),
}
