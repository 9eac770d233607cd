"""Compiles one OpenCL kernel for a real GPU without the GPU, and reads what the compiler tells of it."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OUTPUT = ROOT / "target/gpu-lint"
NEWER_AMD_LIBRARIES = ROOT / "target/rocm-device-libs-6.4.3/lib/amdgcn/bitcode"

# As clprim builds on these GPUs, but with warnings.
OPTIONS = ["-cl-std=CL1.2", "-cl-fp32-correctly-rounded-divide-sqrt"]
# Each variant of a kernel leaves some of its names unused, and makes some of its conditions constant.
WARNINGS = ["-Wall", "-Wno-unused", "-Wno-constant-logical-operand", "-Werror"]
CLANG_OPTIONS = ["-x", "cl", *OPTIONS, *WARNINGS, "-O3", "-S", "-fverbose-asm"]


class CompileError(Exception):
    """The compiler refused the kernel or warned of it, or its report could not be read."""


@dataclass
class Compiled:
    """What a compiler made of a kernel."""

    registers: int
    # The work-items that issue together.
    lanes: int
    local_bytes: int
    # Spilled registers and private arrays, which both live in slow memory.
    memory_bytes: int
    # The instructions of the loop with the most matrix instructions, or else multiply-adds,
    # by kind; "all" counts every one.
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

    @property
    def maker(self) -> str:
        return self.described.split("-")[0]

    @property
    def lack(self) -> str:
        """Why this system cannot compile for it, if that is so."""
        if self.compile is newer_amd and not (NEWER_AMD_LIBRARIES / "opencl.bc").exists():
            return "it needs rocm-device-libs 6.4.3, which `scripts/setup compilers` installs where there is micromamba"
        return ""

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
    return dict(max(mixes, key=lambda mix: (mix["matrix"], mix["fma"], mix["all"]), default={}))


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


@functools.cache
def compilers_digest() -> str:
    """Changes with these scripts' way of compiling, and with any compiler."""
    tools = [
        Path(found).resolve() for tool in ("clang-15", "clang-19", "ocloc", ptxas()) if (found := shutil.which(tool))
    ]
    stamps = [(tool.name, tool.stat().st_size) for tool in tools]
    return hashlib.sha256(f"{Path(__file__).read_text()}{stamps}".encode()).hexdigest()


def digest(text: str) -> str:
    """Names the stored result of compiling `text`."""
    return hashlib.sha256(f"{compilers_digest()}{text}".encode()).hexdigest()[:10]


def ptxas() -> str:
    return str(next(ROOT.glob("target/tools/lib/*/site-packages/nvidia/cuda_nvcc/bin/ptxas"), "ptxas"))


def older_amd(target: Target, source: Path, _group_size: int) -> Compiled:
    return amd(target, source, "clang-15", package_file("rocm-device-libs", "opencl.bc").parent)


def newer_amd(target: Target, source: Path, _group_size: int) -> Compiled:
    return amd(target, source, "clang-19", NEWER_AMD_LIBRARIES)


def amd(target: Target, source: Path, clang: str, libraries: Path) -> Compiled:
    flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={target.architecture}", f"--rocm-device-lib-path={libraries}"]
    run([clang, *CLANG_OPTIONS, *flags, source.name, "-o", "kernel.s"], source.parent)
    assembly = (source.parent / "kernel.s").read_text()
    # Waits and scheduling hints take no issue slot of the vector unit.
    issued = re.sub(r"\n\s+s_(wait|nop|clause|delay_alu|inst_prefetch|set_inst_prefetch)[^\n]*", "", assembly)
    # RDNA 3 writes two instructions that issue together on one line.
    issued = issued.replace(" :: ", "\n\t").replace("v_dual_", "v_")
    kinds = {
        "matrix": r"^v_(wmma|mfma)_",
        "fma": r"^v_(pk_)?(fma|fmac|mac|mad|fmaak|fmamk)_f(16|32|64)",
        "global": r"^(global|flat|buffer)_load",
        "global128": r"^(global|flat|buffer)_load_(dwordx4|b128)",
        "local": r"^ds_(read|load)",
        "local128": r"^ds_(read|load)(_b128|2(st64)?_b64|_2addr(_stride64)?_b64)",
        "divide": r"^v_rcp_iflag",
    }
    return Compiled(
        registers=number(r"\.vgpr_count:\s+(\d+)", assembly),
        lanes=number(r"\.wavefront_size:\s+(\d+)", assembly),
        local_bytes=number(r"\.group_segment_fixed_size:\s+(\d+)", assembly),
        memory_bytes=number(r"\.private_segment_fixed_size:\s+(\d+)", assembly),
        loop=busiest(llvm_loops(issued), kinds),
    )


def to_ptx(source: Path) -> str:
    """The same for every NVIDIA target, so it is made once."""
    stored = OUTPUT / "ptx" / f"{digest(source.read_text())}.ptx"
    if not stored.exists():
        library = str(package_file("libclc-15", "nvptx64--nvidiacl.bc"))
        flags = [
            "-target",
            "nvptx64--nvidiacl",
            "-march=sm_80",
            "-Xclang",
            "-mlink-builtin-bitcode",
            "-Xclang",
            library,
        ]
        # libclc lacks get_global_offset, so another register stands in for it.
        stand_in = "#define get_global_offset(axis) get_group_id(1)\n"
        (source.parent / "nvidia.cl").write_text(stand_in + source.read_text())
        run(["clang-15", *CLANG_OPTIONS, *flags, "nvidia.cl", "-o", "kernel.ptx"], source.parent)
        stored.parent.mkdir(exist_ok=True)
        (source.parent / "kernel.ptx").replace(stored)
    return stored.read_text()


def nvidia(target: Target, source: Path, group_size: int) -> Compiled:
    # The driver's compiler passes the group's size on, which bounds the registers; clang does not.
    ptx = re.sub(r"(\.entry [^)]*\))", rf"\1\n.reqntid {group_size}, 1, 1", to_ptx(source))
    (source.parent / "kernel.ptx").write_text(ptx)
    report = run([ptxas(), "-v", f"-arch={target.architecture}", "kernel.ptx"], source.parent)
    kinds = {
        "matrix": r"^mma\.sync",
        "fma": r"^fma\.",
        "global": r"ld\.global|cp\.async\.cg",
        "global128": r"cp\.async\.cg|ld\.global.*\.(v4\.[a-z]32|v2\.[a-z]64)",
        "local": r"ld\.shared|ldmatrix",
        "local128": r"ldmatrix|ld\.shared.*\.(v4\.[a-z]32|v2\.[a-z]64)",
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
    """Each stretch from a label to a jump back to it, less any such stretches inside it."""
    lines = [line for line in assembly.splitlines() if line.strip() and not line.startswith("//")]
    labels = {line.rstrip(": "): at for at, line in enumerate(lines) if re.fullmatch(r"\w+:\s*", line)}
    jumps = [
        (re.search(r"\b(?:while|jmpi|goto\.b)\b.*?(\w+)\s*(?:\{.*)?//", line), at) for at, line in enumerate(lines)
    ]
    spans = [(labels[jump[1]], at) for jump, at in jumps if jump and labels.get(jump[1], at) < at]
    issued = re.compile(r"(?!\w+:|.*\bsync\.(nop|all))")
    loops = []
    for start, end in spans:
        inner = {at for first, last in spans if start < first and last < end for at in range(first, last + 1)}
        loops.append([lines[at] for at in range(start, end + 1) if at not in inner and issued.match(lines[at])])
    return loops


def intel(target: Target, source: Path, _group_size: int) -> Compiled:
    dump = source.parent / "dump"
    shutil.rmtree(dump, ignore_errors=True)
    command = ["ocloc", "compile", "-file", source.name, "-device", target.architecture, "-options", " ".join(OPTIONS)]
    # For pvc it prefers 32 lanes with a small spill to 16 with none. The question here is whether a kernel fits.
    width = {"IGC_ForceOCLSIMDWidth": "16"} if target.architecture == "pvc" else {}
    log = run(command, source.parent, IGC_ShaderDumpEnable="1", IGC_DumpToCustomDir=str(dump), **width)
    # Only those with a place in the source: the rest tell of spills, which are counted below.
    if re.search(r":\d+:\d+: warning: (?!use of logical)", log):
        raise CompileError(log.strip()[-2000:])
    tokens = next(dump.glob("*.cos"), None)
    if not tokens:
        raise CompileError("ocloc dumped no kernel")
    report, assembly = tokens.read_text(), tokens.with_suffix(".asm").read_text()
    shutil.rmtree(dump)
    (source.parent / "kernel.s").write_text(assembly)
    lanes = number(r"_simd(\d+)_", tokens.name)
    sizes = re.findall(r"(?:PerThreadScratchSpace|PerThreadPrivateMemorySize)\s*= (\d+)", report)
    kinds = {"matrix": r"\bdpas\.", "fma": r"\bmad\b.*:d?f\b", "divide": r"math\.i(qot|rem|div)"}
    local = re.search(r"TotalInlineLocalMemorySize = (\d+)", report)
    return Compiled(
        registers=number(r"numGRF=(\d+)", assembly),
        lanes=lanes,
        local_bytes=int(local[1]) if local else 0,
        memory_bytes=sum(map(int, sizes)),
        loop=busiest(intel_loops(assembly), kinds),
    )


def per_simd(most: int, registers: int, granule: int) -> Callable[[int], int]:
    """The waves on a unit of four SIMDs, each with `registers` for every lane."""
    return lambda used: 4 * min(most, registers // max(granule, -(-used // granule) * granule))


# A unit is what clprim calls a core. On Intel its threads each have registers of their own.
TARGETS = {
    "gfx900": Target("amd-gfx900", "gfx900", older_amd, 64, 64 << 10, per_simd(10, 256, 4)),
    "gfx942": Target("amd-gfx942", "gfx942", newer_amd, 304, 64 << 10, per_simd(8, 512, 8)),
    "gfx1030": Target("amd-gfx1030", "gfx1030", older_amd, 40, 128 << 10, per_simd(16, 1024, 16)),
    "gfx1100": Target("amd-gfx1100", "gfx1100", newer_amd, 48, 128 << 10, per_simd(16, 1536, 24)),
    "gfx1201": Target("amd-gfx1201", "gfx1201", newer_amd, 32, 128 << 10, per_simd(16, 1536, 24)),
    "sm_80": Target("nvidia-sm80", "sm_80", nvidia, 108, 164 << 10, per_simd(16, 512, 8)),
    "sm_89": Target("nvidia-sm89", "sm_89", nvidia, 128, 100 << 10, per_simd(12, 512, 8)),
    "sm_90": Target("nvidia-sm90", "sm_90", nvidia, 132, 228 << 10, per_simd(16, 512, 8)),
    "xe": Target("intel-xe", "tgllp", intel, 6, 128 << 10, lambda _: 16 * 7),
    "arc": Target("intel-arc", "dg2", intel, 32, 128 << 10, lambda _: 16 * 8),
    # Debian's ocloc is older than Xe2. Ponte Vecchio has the same registers, narrowest width and matrix instruction.
    "b580": Target("intel-b580", "pvc", intel, 20, 128 << 10, lambda _: 8 * 8),
}
