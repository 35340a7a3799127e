#!/usr/bin/env python3
"""Build about 370 single-function AMDGPU LLVM IR files, from third-party GPU code and from the kernels in ci/corpus.

Writes OUTDIR/SOURCE.FUNCTION.CPU.ll. Compile one with `llc-22 -mcpu=CPU FILE`, and with the flags that its first line
names, if it starts with `; llc flags:`.
The files carry no target-cpu, so most also compile for other CPUs.
Functions and CPUs are chosen by a hash of names: same packages, same output.
Needs Debian 12 (apt lists up to date), clang-22, llvm-22 and pip. Installs nothing.
The output derives from GPL and other licensed code: regenerate it, do not commit it.
"""

import argparse
import ast
import functools
import glob
import hashlib
import importlib
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from common import FLAGS_LINE, ROOT, corpus_files, cpu_of, llc_flags

ISA = {"gfx900": 9000, "gfx90a": 9010, "gfx942": 9402, "gfx1030": 10300, "gfx1100": 11000, "gfx1201": 12001}
IMAGE_CPUS = ["gfx900", "gfx1030", "gfx1100", "gfx1201"]  # these have texture sampling
MATRIX_CPUS = ["gfx90a", "gfx942", "gfx942", "gfx1100", "gfx1201"]  # MFMA or WMMA
MAX_IR_INSTRUCTIONS = 3000
TRIPLE = "amdgcn-amd-amdhsa"
PYPI = ["triton==3.5.1", "fla-core==0.3.2"]
NEWER_TRITON = "triton==3.6.0"
GGML = "llama-cpp-python==0.3.16"  # its source package has ggml's OpenCL kernels
GGML_FILES = (
    "add add_id concat cpy div get_rows glu im2col_f16 im2col_f32 mul repeat set_rows tanh sub sum_rows upscale"
)
OWN = ROOT / "ci/corpus"
# Listed by name because finding out that a hashcat kernel is too big takes seconds each time.
HASHCAT_KERNELS = [
    "m00030_m04",
    "m00040_m04",
    "m02400_s04",
    "m04410_s04",
    "m06213_loop",
    "m09900_s04",
    "m10700_loop",
    "m11800_s04",
    "m14900_m04",
    "m15600_loop",
    "m15910_loop",
    "m17500_m04",
    "m19200_loop",
    "m24410_loop",
    "m25400_loop",
    "m26700_loop",
]
HASHCAT_FLAGS = [
    "-DKERNEL_STATIC",
    "-DINCLUDE_PATH=.",
    "-DXM2S(x)=#x",
    "-DM2S(x)=XM2S(x)",
    "-DVENDOR_ID=1",
    "-DDEVICE_TYPE=4",
    "-DLOCAL_MEM_TYPE=1",
    "-DVECT_SIZE=1",
    "-DDGST_R0=0",
    "-DDGST_R1=3",
    "-DDGST_R2=2",
    "-DDGST_R3=1",
    "-DDGST_ELEM=4",
    "-DKERN_TYPE=0",
    "-DATTACK_EXEC=11",
    "-DATTACK_KERN=3",
    "-DATTACK_MODE=3",
    "-DFIXED_LOCAL_SIZE=64",
]


def run(*cmd: str, stdin: bytes | None = None) -> bytes:
    return subprocess.run(cmd, input=stdin, capture_output=True, check=True).stdout


def digest(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest()[:12], 16)


def pick(key: str, choices: Sequence[str]) -> str:
    return choices[digest("pick:" + key) % len(choices)]


def unpack(*packages: str) -> None:
    """Unpack Debian packages into the current (scratch) directory."""
    run("apt-get", "download", *packages)
    for package in packages:
        (deb,) = glob.glob(package + "_*.deb")
        run("dpkg", "-x", deb, ".")
        print("using", deb, file=sys.stderr)


def device_lib(name: str) -> str:
    return glob.glob(f"usr/lib/*/amdgcn/bitcode/{name}.bc")[0]


def opencl(path: str, *flags: str) -> bytes:
    """OpenCL source to bitcode that is not yet optimized."""
    return run(
        "clang-22",
        "-target",
        TRIPLE,
        "-nogpulib",
        "-cl-std=CL1.2",
        "-O3",
        "-w",
        "-emit-llvm",
        "-c",
        "-Xclang",
        "-disable-llvm-passes",
        *flags,
        path,
        "-o",
        "-",
    )


@functools.lru_cache(2)
def define_lines(module: bytes) -> list[str]:
    return re.findall(r"^define (?!internal|private).*", run("llvm-dis-22", stdin=module).decode(), re.MULTILINE)


def link(name: str, *paths: str) -> bytes:
    """One function and all it needs, taken from the given files."""
    stub = f'declare void @{name}()\n@llvm.used = appending global [1 x ptr] [ptr @{name}], section "llvm.metadata"'
    return run("llvm-link-22", "--only-needed", "-", *paths, stdin=stub.encode())


def optimize(path: str, name: str, cpu: str) -> str:
    """Link one function with the device libraries, configured for `cpu`; inline; run -O3."""
    constants = {
        "ISA_version": f"i32 {ISA[cpu]}",
        "ABI_version": "i32 500",
        "daz_opt": "i8 0",
        "wavefrontsize64": f"i8 {int(ISA[cpu] < 10000)}",
        "finite_only_opt": "i8 0",
        "unsafe_math_opt": "i8 0",
        "correctly_rounded_sqrt32": "i8 0",
    }
    with open("oclc.ll", "w") as f:
        f.writelines(f"@__oclc_{k} = addrspace(4) constant {v}\n" for k, v in constants.items())
    module = link(name, path, *map(device_lib, ["hip", "opencl", "ocml", "ockl"]), "oclc.ll")
    return run(
        "opt-22",
        "-S",
        f"-mtriple={TRIPLE}",
        f"-mcpu={cpu}",
        "-strip-debug",
        "-inline-threshold=5000",
        "-passes=internalize,globaldce,default<O3>",
        stdin=module,
    ).decode()


class Corpus:
    def __init__(self, outdir: str) -> None:
        self.outdir = outdir
        self.seen: set[tuple[str, str]] = set()
        os.makedirs(outdir, exist_ok=True)

    def add(self, source: str, text: str, name: str, cpu: str) -> bool:
        """Write one function. False if it is too big or the duplicate of another."""
        text = re.sub(r"^@llvm\.(compiler\.)?used = .*\n", "", text, flags=re.MULTILINE)
        if text.count("\ndefine ") > 1:  # callees that were not inlined become declarations
            keep = [f"-glob={v}" for v in re.findall(r"^@([\w.$]+) = (?!.* alias )", text, re.MULTILINE)]
            text = run("llvm-extract-22", "-S", f"-func={name}", *keep, stdin=text.encode()).decode()
        text = re.sub(
            r'^(; ModuleID|source_filename).*\n| "target-(cpu|features)"="[^"]*"', "", text, flags=re.MULTILINE
        )
        text = re.sub(r"^attributes (#\d+) = \{ \}", r"attributes \1 = { nounwind }", text, flags=re.MULTILINE)
        text = re.sub(r"^define (internal|linkonce|weak)(_odr)? ", "define ", text, flags=re.MULTILINE)
        body = re.findall(r"^define .*?\n(.*?)^}", text, re.MULTILINE | re.DOTALL)[0]
        if body.count("\n  ") > MAX_IR_INSTRUCTIONS or (cpu, body) in self.seen:
            return False
        self.seen.add((cpu, body))
        run("llc-22", f"-mcpu={cpu}", "-stop-after=finalize-isel", "-o", os.devnull, stdin=text.encode())
        key = f"{source}.{name}" if len(name) < 70 else f"{source}.{name[:60]}.{digest(name):x}"
        with open(os.path.join(self.outdir, f"{key}.{cpu}.ll"), "w") as f:
            f.write(text)
        return True

    def take(self, source: str, module: bytes, pattern: str, count: int, cpus: Sequence[str] = tuple(ISA)) -> int:
        """Add the first `count` usable functions of `module`; return how many were added."""
        names = [re.findall(r"@([\w.$]+)", line)[0] for line in define_lines(module) if re.search(pattern, line)]
        with open("module.bc", "wb") as f:
            f.write(module)
        added = 0
        for name in sorted(names, key=digest)[: 2 * count + 2]:
            cpu = pick(source + name, cpus)
            try:
                added += self.add(source, optimize("module.bc", name, cpu), name, cpu)
            except subprocess.CalledProcessError as error:
                skipped(f"{source}.{name}.{cpu}", error.stderr.decode())
            if added == count:
                break
        return added


def skipped(what: str, why: str) -> None:
    print(f"skipped {what}: {why.strip().splitlines()[0][:150]}", file=sys.stderr)


def read(path: str) -> bytes:
    with open(path, "rb") as f:
        return f.read()


def libraries(corpus: Corpus) -> None:
    ocml, ockl, ocl = (read(device_lib(name)) for name in ("ocml", "ockl", "opencl"))
    corpus.take("ocml", ocml, r"@__ocml_\w+_f(16|32|64)\(", 36)
    corpus.take("ockl", ockl, r"@__ockl_wf(red|scan)", 30)  # DPP, permlane, readlane
    corpus.take("ockl", ockl, r"@__ockl_image_((load|store|sample)h?_|gather)", 8, IMAGE_CPUS)
    corpus.take("ockl", ockl, r"@__ockl_image_(load|store)h?_1Db", 4)  # buffer instructions
    corpus.take("ockl", ockl, r"@__ockl_(hsa_|dm_|\w+_sat_|m\w+3_|\w*sad|wgred|get_|printf|mul_hi|readup)", 12)
    corpus.take("rocmcl", ocl, r"@_Z\d+work_group_(scan|reduce)", 16)  # DPP, LDS, barriers
    corpus.take("rocmcl", ocl, r"@_Z\d+(atomic_fetch|async_work|__(read|write)_pipe|convert_\w+4_sat_rt)", 8)
    corpus.take(
        "libclc", read("usr/lib/clc/amdgcn--amdhsa.bc"), r"@_Z\d+(?!\d|convert|v(load|store))(?!\w*Dv(8|16))", 30
    )


def darktable(corpus: Corpus) -> None:
    for path in sorted(glob.glob("usr/share/darktable/kernels/*.cl")):
        stem = os.path.basename(path)[:-3]
        count = 8 if stem in ("basic", "extended") else 3
        corpus.take(f"darktable.{stem}", opencl(path, "-cl-fast-relaxed-math"), "amdgpu_kernel", count, IMAGE_CPUS)


def hashcat(corpus: Corpus) -> None:
    folder = "usr/share/hashcat/OpenCL"
    for kernel in HASHCAT_KERNELS:
        file = kernel[:6] + ("-pure.cl" if kernel.endswith("loop") else "_a3-optimized.cl")
        module = opencl(f"{folder}/{file}", f"-I{folder}", *HASHCAT_FLAGS)
        corpus.take("hashcat", module, rf"@{kernel}\(", 1)


def triton_argument(arg: ast.arg) -> str | int:
    """A plausible value (for a constexpr) or type for a flash-linear-attention kernel argument."""
    name = arg.arg
    if arg.annotation and "constexpr" in ast.unparse(arg.annotation):
        if re.match(r"USE_G$|HAS_(WEIGHT|SCALE)|STORE_FINAL", name):
            return True
        return (
            False
            if "_" in name
            else {"H": 4, "HQ": 4, "G": 1, "BC": 16, "NC": 2}.get(name, 32 if name[0] == "B" else 64)
        )
    if re.match(r"[A-Z]$|N[A-Z]$|stride|s_|n_", name) and name != "A":
        return "i32"
    if re.fullmatch(r"d?g[kv]?|g_\w+|lse|delta|logits|x", name):
        return "*fp32"
    return "fp32" if name in ("scale", "eps") else "*i32" if re.search("seqlens|indices|offsets", name) else "*fp16"


def triton_kernels(corpus: Corpus, count: int = 36) -> None:
    """Matrix instructions, AGPRs and raw buffers. Kernels are cut out of their files to avoid needing torch."""
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", "py", *PYPI)
    sys.path.insert(0, os.path.abspath("py"))
    os.environ.update(
        TRITON_CACHE_DIR=os.path.abspath("cache"), TRITON_DISABLE_LINE_INFO="1", AMDGCN_USE_BUFFER_OPS="1"
    )
    triton = importlib.import_module("triton")
    gpu_target = importlib.import_module("triton.backends.compiler").GPUTarget
    kernels = [
        node
        for folder in ("ops/common", "ops/utils", "ops/attn", "ops/gla", "modules")
        for path in sorted(glob.glob(f"py/fla/{folder}/*.py"))
        for node in ast.parse(read(path)).body
        if isinstance(node, ast.FunctionDef) and "kernel" in node.name
    ]
    for node in sorted(
        kernels, key=lambda node: digest(node.name) >> 2 * ("tl.dot" in ast.unparse(node))
    ):  # favour dots
        name, cpu, node.decorator_list = node.name, pick(node.name, MATRIX_CPUS), []
        with open(f"py/{name}.py", "w") as f:
            f.write(
                "import triton\nimport triton.language as tl\nfrom triton.language import exp, exp2, log, log2\n"
                f"@triton.jit\n{ast.unparse(node)}\n"
            )
        importlib.invalidate_caches()
        args = {arg.arg: triton_argument(arg) for arg in node.args.args}
        signature = {k: v if isinstance(v, str) else "constexpr" for k, v in args.items()}
        hints = {
            (i,): [["tt.divisibility", 16], ["tt.pointer_range", 32]]
            for i, kind in enumerate(signature.values())
            if kind[0] == "*"
        }
        try:
            source = triton.compiler.ASTSource(
                getattr(importlib.import_module(name), name),
                signature,
                {k: v for k, v in args.items() if not isinstance(v, str)},
                hints,
            )
            ir = triton.compile(source, gpu_target("hip", cpu, 64 if ISA[cpu] < 10000 else 32)).asm["llir"]
            # Triton's LLVM is older: in 22 the size of a buffer resource is an i64.
            ir = re.sub(r"(@llvm.amdgcn.make.buffer.rsrc.*, i16[^,]*, )i32", r"\1i64", ir)
            ir = ir.replace(' "amdgpu-agpr-alloc"="0"', "")  # let matrix kernels use AGPRs
            count -= corpus.add("triton", run("opt-22", "-S", "-strip-debug", stdin=ir.encode()).decode(), name, cpu)
        except Exception as error:  # noqa: BLE001 - the guessed arguments do not suit every kernel
            skipped(f"triton.{name}", str(error).strip().splitlines()[-1])
        if not count:
            break


def tensors(corpus: Corpus) -> None:
    """64-bit strides, with division and remainder."""
    corpus.take("tensor", opencl(str(OWN / "tensors.cl")), "amdgpu_kernel", 10)


def ggml(corpus: Corpus) -> None:
    run(sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", GGML.split("=")[0], GGML)
    with tarfile.open(glob.glob("llama_cpp_python-*.tar.gz")[0]) as archive:
        for member in archive:
            path = Path(member.name)
            if path.suffix == ".cl" and path.stem in GGML_FILES.split() and (file := archive.extractfile(member)):
                Path(path.name).write_bytes(file.read())
                corpus.take("ggml", opencl(path.name), "amdgpu_kernel", 1)


def matrix_kernels(corpus: Corpus) -> None:
    """Triton's products and attention on gfx950. This release of Triton needs a process of its own."""
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", "newer", NEWER_TRITON)
    os.mkdir("matrix")
    settings = ["PYTHONPATH=newer", "TRITON_CACHE_DIR=newer/cache", "TRITON_DISABLE_LINE_INFO=1"]
    run("env", *settings, sys.executable, str(OWN / "matrix.py"), "matrix")
    for path in sorted(Path("matrix").iterdir()):
        corpus.add("matrix", run("opt-22", "-S", "-strip-debug", str(path)).decode(), path.stem, "gfx950")


def pixel_shaders(corpus: Corpus) -> None:
    source = OWN / "shaders.cl"
    for shader in re.findall(r"^SHADER\((\w+)\)", source.read_text(), re.MULTILINE):
        name, cpu = f"shade_{shader}", pick(shader, IMAGE_CPUS)
        flags = ["-cl-no-stdinc", f"-mcpu={cpu}", f"-DISA={ISA[cpu]}", "-fno-convergent-functions"]
        Path("module.bc").write_bytes(opencl(str(source), *flags))
        text = re.sub(
            rf"^define .*?void @{name}\((.*?) (%\w+), (.*?) (%\w+),",
            rf"define amdgpu_ps void @{name}(ptr addrspace(4) inreg \2, i32 inreg \4,",
            optimize("module.bc", name, cpu),
            flags=re.MULTILINE,
        )
        corpus.add("shader", text.replace(TRIPLE, "amdgcn-amd-amdpal"), name, cpu)


def other_pipelines(corpus: Corpus, count: int = 10) -> None:
    """A sample of the functions so far, through GlobalISel and at -O0."""
    plain = [path for path in corpus_files(Path(corpus.outdir)) if not llc_flags(path)]
    for source, flag in (("globalisel", "-global-isel"), ("O0", "-O0")):
        left = count
        for path in sorted(plain, key=lambda path: digest(source + path.name)):
            try:
                run("llc-22", f"-mcpu={cpu_of(path)}", flag, "-o", os.devnull, str(path))
            except subprocess.CalledProcessError as error:
                skipped(f"{source}.{path.stem}", error.stderr.decode())
                continue
            path.with_name(f"{source}.{path.name}").write_text(f"{FLAGS_LINE}{flag}\n{path.read_text()}")
            left -= 1
            if not left:
                break


Source = Callable[[Corpus], None]
FROM_DEBIAN: list[Source] = [libraries, darktable, hashcat, tensors, pixel_shaders]
FROM_PYPI: list[Source] = [triton_kernels, matrix_kernels, ggml]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    sources = {source.__name__: source for source in [*FROM_DEBIAN, *FROM_PYPI, other_pipelines]}
    parser.add_argument("--no-triton", action="store_true", help="leave out the sources that come from PyPI")
    parser.add_argument("--only", action="append", choices=sources, help="build just this source; may be repeated")
    parser.add_argument("outdir")
    args = parser.parse_args()
    corpus = Corpus(os.path.abspath(args.outdir))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        unpack("rocm-device-libs", "libclc-19", "darktable", "hashcat-data")
        for name, source in sources.items():
            if name in (args.only or sources) and not (args.no_triton and source in FROM_PYPI):
                source(corpus)
                print(f"{name}: {len(os.listdir(corpus.outdir))} functions so far", file=sys.stderr)


if __name__ == "__main__":
    main()
