"""Runs a command under Oclgrind with the plugin in trace/, which counts what its launches would cost warps of 32."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
WARP, SECTOR = 32, 32

KNOWN_SOURCE = """kernel void known(global float* x, global float* y) {
    local float4 quads[1024];
    volatile local float* words = (local float*)quads;
    const int i = get_local_id(0);
    %s
}"""
# The body of a kernel, and what one group of 64 must give. A kind of access has its actual and its ideal cost.
KNOWN_ANSWERS: list[tuple[str, dict[str, object]]] = [
    ("y[i] = x[i];", {"global load": (8, 8), "global store": (8, 8), "unique_bytes": 512, "lanes": 1.0}),
    ("y[i] = x[i + 1];", {"global load": (10, 8), "group_sectors": 17}),
    ("y[8 * i] = x[2 * i];", {"global load": (16, 8), "global store": (64, 8), "unique_bytes": 512}),
    ("y[i] = x[7];", {"global load": (2, 2), "unique_bytes": 260}),
    ("((global float4*)y)[i] = vload4(i, x);", {"global load": (128, 32), "global store": (32, 32)}),
    ("vstorea_half4(vload_half4(i, (global half*)x), i, (global half*)y);", {"global load": (64, 16)}),
    # An aligned vector stays one access, although its lanes are used apart.
    ("float4 v = ((global float4*)x)[i]; y[i] = v.x * v.y + v.z * v.w;", {"global load": (32, 32)}),
    ("((global float4*)y)[i] = (float4)(i, 2 * i, x[i], i * i);", {"global store": (32, 32)}),
    # Lanes that skip turns must still meet by turn, and not by how often each has stored.
    ("for (int t = 0; t < 64 + x[0]; t++) if (t % 32 == i % 32) y[t * 64 + i] = 1;", {"global store": (128, 128)}),
    ("for (int t = 0; t <= i % 32; t++) y[t * 64 + i] = x[0]; y[4096 + i] = 2;", {"global store": (168, 168)}),
    ("words[i] = 1; y[i] = words[5];", {"local store": (2, 2), "local load": (2, 2)}),
    ("words[2 * i] = 1; y[i] = words[32 * i];", {"local store": (4, 2), "local load": (64, 2)}),
    ("words[33 * i] = 1; y[i] = words[i / 8 * 32];", {"local store": (2, 2), "local load": (8, 2)}),
    ("((volatile local float2*)quads)[i] = 1;", {"local store": (4, 4)}),
    ("((volatile local float2*)quads)[2 * i] = 1;", {"local store": (8, 4)}),
    ("((volatile local float4*)quads)[i] = 1;", {"local store": (8, 8)}),
    ("((volatile local float4*)quads)[8 * i] = 1;", {"local store": (64, 8)}),
    ("vstore4((float4)1, i, (local float*)quads);", {"local store": (32, 8)}),
    ("for (int t = x[0]; t < 3; t++) { barrier(CLK_LOCAL_MEM_FENCE); words[4 * i] = t; }", {"local store": (24, 6)}),
    ("if (i % 4 == 0) for (int t = 0; t < 1000; t++) words[i] = t;", {"lanes": 0.25}),
]


class TraceError(Exception):
    """A command failed, or the plugin cannot be trusted."""


@dataclass(frozen=True)
class Site:
    """One instruction's accesses. Costs are in sectors for global memory, and in passes for local memory."""

    source: str
    # "global load", "global store", "local load" or "local store".
    kind: str
    requests: int
    actual: int
    ideal: int


@dataclass(frozen=True)
class Launch:
    """One record of the plugin. Its counts are of the simulated groups."""

    entry: str
    groups: int
    group_size: int
    simulated: int
    item_instructions: int
    warp_instructions: int
    longest_item: int
    group_sectors: int
    unique_bytes: int
    sites: list[Site]

    @classmethod
    def of(cls, record: dict[str, Any]) -> "Launch":
        counts = {name: value for name, value in record.items() if name != "sites"}
        return cls(**counts, sites=[Site(**site) for site in record["sites"]])

    def cost(self, kind: str) -> tuple[int, int]:
        """The actual and the ideal cost of the accesses whose kind starts with `kind`."""
        sites = [site for site in self.sites if site.kind.startswith(kind)]
        return sum(site.actual for site in sites), sum(site.ideal for site in sites)

    def whole_bytes(self, sectors: int) -> float:
        return sectors * SECTOR * self.groups / self.simulated

    @property
    def lanes(self) -> float:
        return round(self.item_instructions / (WARP * self.warp_instructions), 2)

    @property
    def conflicts(self) -> float:
        passes, ideal = self.cost("local")
        return passes / ideal if passes else 1.0

    @property
    def asked(self) -> float:
        return self.whole_bytes(self.cost("global")[0])

    @property
    def needed(self) -> float:
        return self.whole_bytes(self.cost("global")[1])

    @property
    def missed(self) -> float:
        return self.whole_bytes(self.group_sectors)


def run(command: list[str], variables: dict[str, str] | None = None, folder: Path | None = None) -> str:
    """What a command printed. Any message is a failure too, since Oclgrind exits with 0 after its own."""
    environment = os.environ | (variables or {})
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode or re.sub(r"\d+ warnings? generated\.", "", done.stderr).strip():
        raise TraceError(f"{' '.join(command)} failed:\n{done.stderr[:4000]}")
    return done.stdout


class Tracer:
    """The plugin. It is built and checked once, and then kept in target/gpu-trace."""

    def __init__(self) -> None:
        source, libraries = ROOT / "scripts/trace/warp_trace.cpp", run(["ldd", OCLGRIND])
        llvm = re.search(r"libLLVM\D*(\d+)", libraries)
        oclgrind = re.search(r"=> (\S*/liboclgrind-\d\S*)", libraries)
        if not llvm or not oclgrind:
            raise TraceError(f"{OCLGRIND} does not name Oclgrind's and LLVM's libraries")
        inputs = f"{source.read_text()}{KNOWN_ANSWERS}{llvm[1]}{oclgrind[1]}"
        self.plugin = ROOT / "target/gpu-trace" / f"warp_trace-{hashlib.sha256(inputs.encode()).hexdigest()[:10]}.so"
        checked = self.plugin.with_suffix(".checked")
        if checked.exists():
            return
        self.plugin.parent.mkdir(parents=True, exist_ok=True)
        headers, *links = run([f"llvm-config-{llvm[1]}", "--includedir", "--ldflags", "--libs"]).split()
        flags = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fno-rtti", "-fno-access-control", "-isystem", headers]
        run(["g++", *flags, str(source), oclgrind[1], *links, "-o", str(self.plugin)])
        self.check_known_answers()
        checked.touch()

    def check_known_answers(self) -> None:
        for body, answers in KNOWN_ANSWERS:
            launch = self.trace_body(body)
            found = {name: launch.cost(name) if " " in name else getattr(launch, name) for name in answers}
            if found != answers:
                raise TraceError(f"the plugin is wrong on `{body}`: {found}, not {answers}")
        print(f"The plugin gave the known answers for {len(KNOWN_ANSWERS)} kernels.")

    def trace_body(self, body: str) -> Launch:
        """One group of 64 items of `KNOWN_SOURCE` with this body."""
        buffer = "<size=32768 fill=0 float>"
        files = {"known.cl": KNOWN_SOURCE % body, "known.sim": f"known.cl\nknown\n64 1 1\n64 1 1\n{buffer}\n{buffer}\n"}
        return self.trace(["oclgrind-kernel", "known.sim"], files, 0)[1][0]

    def trace(self, command: list[str], files: dict[str, str], budget: int) -> tuple[str, list[Launch]]:
        """What a command printed in a folder that holds `files`, and the launches that it made."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for file, text in files.items():
                (folder / file).write_text(text)
            variables = {
                "OCL_ICD_VENDORS": OCLGRIND,
                "OCLGRIND_PLUGINS": str(self.plugin),
                "LD_PRELOAD": str(self.plugin),
                # As large as any described device, or plans would be cut down to fit.
                "OCLGRIND_LOCAL_MEM_SIZE": str(1 << 20),
                "OCLGRIND_GLOBAL_MEM_SIZE": str((1 << 32) - 1),
                # Matrix instructions get the stand-in that makes only their own accesses.
                "OCLGRIND_BUILD_OPTIONS": "-DUNIT_MODE=LONE",
                "CLPRIM_DEVICE": "Oclgrind",
                "CLPRIM_CACHE_DIR": name,
                "WARP_TRACE_OUTPUT": str(folder / "records.jsonl"),
                "WARP_TRACE_BUDGET": str(budget),
            }
            printed = run(command, variables, folder)
            records = (folder / "records.jsonl").read_text().splitlines()
            return printed, [Launch.of(json.loads(record)) for record in records]
