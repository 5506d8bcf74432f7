"""Where the programs are, how they are built, and their versions."""

import shutil
from pathlib import Path

from .model import BenchError, extract
from .processes import Processes

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / "target" / "bench"
KAFKATABLE = ROOT / "target" / "release" / "kafkatable"

_BUILD_TIMEOUT_S = 3600
_DEBIAN_PACKAGES = {"h2load": "nghttp2-client", "kcat": "kcat", "time": "time", "java": "default-jre-headless"}
_GO_PEERS = {
    "etcd": ("go.etcd.io/etcd/server/v3", "go.etcd.io/etcd/server/v3"),
    "ghz": ("github.com/bojand/ghz", "github.com/bojand/ghz/cmd/ghz"),
    "porcupine": ("github.com/anishathalye/porcupine", "./porcupine"),
}


def require(*programs: str) -> None:
    for program in programs:
        if shutil.which(program) is None:
            hint = f"; Debian has it in {_DEBIAN_PACKAGES[program]}" if program in _DEBIAN_PACKAGES else ""
            raise BenchError(f"{program} is not installed{hint}")


def build_kafkatable(processes: Processes) -> None:
    require("cargo")
    command = ["cargo", "build", "--release", "--manifest-path", f"{ROOT}/Cargo.toml", "--target-dir", f"{ROOT}/target"]
    processes.run(command, timeout_s=_BUILD_TIMEOUT_S)


def build_peer(processes: Processes, name: str) -> str:
    """Builds `BUILT / name` unless it is up to date, and returns its name and version."""
    require("go")
    module, package = _GO_PEERS[name]
    command = ["go", "-C", f"{ROOT}/bench", "build", "-buildvcs=false", "-o", f"{BUILT}/{name}", package]
    processes.run(command, {"CGO_ENABLED": "0"}, timeout_s=_BUILD_TIMEOUT_S)
    built_from = processes.run(["go", "version", "-m", BUILT / name]).stdout
    version, go = extract(rf"\t{module}\tv(\S+)", built_from), extract(r": (go\S+)", built_from)
    return f"{name} {version} ({go})"
