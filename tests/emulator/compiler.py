"""Builds CUDA source for the CPU with g++, and keeps the results on disk."""

import fcntl
import functools
import hashlib
import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / "build" / "emulator"
SOURCE_NAME = "kernel.cu"

COMMON_FLAGS = (
    "-std=c++17",
    "-O2",
    "-march=native",
    "-fPIC",
    "-fno-plt",
    "-fno-strict-aliasing",
    "-fno-semantic-interposition",
    "-fcf-protection=none",
    "-U_FORTIFY_SOURCE",
    f"-I{HERE / 'include'}",
)
KERNEL_FLAGS = (
    "-gdwarf-4",  # addr2line misreads file names in version 5.
    "-g1",
    "-fsanitize=thread,alignment,bounds,signed-integer-overflow,integer-divide-by-zero",
    "-fsanitize=shift-exponent",
    "--param=tsan-instrument-func-entry-exit=0",
    "--param=tsan-distinguish-volatile=1",
    "-fno-gnu-unique",
    "-fno-math-errno",
    "-ffp-contract=off",
    # Each of these would merge or move accesses out of sight of the checks.
    "-fno-tree-vectorize",
    "-fno-tree-loop-distribute-patterns",
    "-fno-optimize-sibling-calls",
)

KERNEL = re.compile(
    r"__global__\s+(?:void\s+)?(?:BOUND_BEGIN(?P<bound>.*?)BOUND_END\s*)?(?:void\s+)?(?P<name>\w+)",
    re.DOTALL,
)
ALIGNMENT = re.compile(r"alignas\s*\([^;]*?\)\s|__attribute__\s*\(\(aligned\([^;]*?\)\)\)")
SHARED = re.compile(
    rf"(?P<before>(?:(?:extern|static|volatile)\s+|(?:{ALIGNMENT.pattern})\s*)*)"
    r"__shared__(?P<after>[^;]*);"
)


class CompileException(Exception):
    """g++ rejected the source."""


@functools.cache
def runtime_library() -> Path:
    """Build the scheduler and the checks."""
    sources = sorted((HERE / "runtime").glob("*.cpp"))
    unit = "".join(f'#include "{path}"\n' for path in sources)
    return _cached(
        "runtime", lambda out: _gxx("-shared", "-Wl,-Bsymbolic-functions", "-o", out, source=unit)
    )


def kernel_library(code: str, defines: tuple[str, ...] = ()) -> Path:
    """Build a CUDA source file with a check before every memory access."""
    runtime = runtime_library()

    def build(out: Path) -> None:
        prelude = f'#include "builtins.h"\n#include "entry.h"\n#line 1 "{SOURCE_NAME}"\n'
        expanded = _gxx("-E", *defines, source=prelude + code)
        # Linking apart keeps the sanitisers' own libraries out.
        compiled = out.with_suffix(".o")
        _gxx(*KERNEL_FLAGS, "-c", "-o", compiled, source=_translate(expanded))
        _gxx("-shared", "-Wl,-z,defs", "-Wl,-Bsymbolic", compiled, runtime, "-o", out)
        compiled.unlink()

    return _cached(repr((code, defines)), build)


def _translate(source: str) -> str:
    """Turn preprocessed CUDA into C++, keeping its line numbers."""
    entries = [_entry_points(m["name"], m["bound"] or "1024") for m in KERNEL.finditer(source)]
    source = KERNEL.sub(lambda m: _same_lines(m, f"void {m['name']}"), source)
    source = SHARED.sub(lambda m: _same_lines(m, _shared_declaration(m)), source)
    return source + '\n#line 1 "entry points"\n' + "".join(entries)


def _same_lines(match: re.Match, replacement: str) -> str:
    return replacement.replace("\n", " ") + "\n" * match[0].count("\n")


def _entry_points(name: str, max_threads: str) -> str:
    return f"""
        extern "C" void emu_call_{name}(void** values) {{ emu::call({name}, values); }}
        extern "C" int emu_describe_{name}(char* out) {{
            emu::describe({name}, out);
            return {max_threads};
        }}"""


def _shared_declaration(match: re.Match) -> str:
    """Make each variable of a ``__shared__`` declaration a reference into the block's memory."""
    declaration = re.sub(r"\b(extern|static)\b", "", match["before"] + match["after"])
    bare = ALIGNMENT.sub("", declaration)
    names = re.findall(r"(\w+)\s*(?:,|$)", re.sub(r"\[.*?\]|<.*>", " ", bare, flags=re.DOTALL))
    if "extern" in match["before"]:
        item = bare[: bare.rindex(names[0])]
        return f"auto* const {names[0]} = static_cast<{item}*>(emu::dynamic_shared());"
    # As the members of a struct, the variables keep their types and alignment without parsing.
    holder = f"Shared{match.start()}"
    alignment = " ".join(ALIGNMENT.findall(declaration))
    return f"struct {holder} {{ {alignment} {bare}; }};" + "".join(
        f' auto& {name} = emu::shared_variables<{holder}>("{", ".join(names)}").{name};'
        for name in names
    )


def _gxx(*arguments: str | Path, source: str | None = None) -> str:
    from_stdin = () if source is None else ("-xc++", "-")
    command = ["g++", *COMMON_FLAGS, *arguments, *from_stdin]
    result = subprocess.run(command, input=source, text=True, capture_output=True)
    if result.returncode:
        raise CompileException(result.stderr)
    return result.stdout


@functools.cache
def _toolchain() -> bytes:
    """Everything but the kernel's source that decides a build: compiler, processor, our code."""
    files = sorted([Path(__file__), *HERE.glob("include/*"), *HERE.glob("runtime/*")])
    macros = sorted(_gxx("-E", "-dM", source="").splitlines())
    return repr((str(HERE), macros, [path.read_bytes() for path in files])).encode()


def _cached(key: str, build: Callable[[Path], object]) -> Path:
    library = CACHE / f"{hashlib.sha256(_toolchain() + key.encode()).hexdigest()[:24]}.so"
    if library.exists():
        return library
    CACHE.mkdir(parents=True, exist_ok=True)
    with library.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not library.exists():
            partial = library.with_suffix(".partial")
            build(partial)
            os.replace(partial, library)
    return library
