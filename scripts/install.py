"""Makes .venv with the tested versions, unless it is up to date. Arguments are further extras, or --check."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
CONSTRAINTS = ROOT / "constraints.txt"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
NVIDIA_DRIVER = Path("/proc/driver/nvidia")


def main(arguments: list[str]) -> int:
    """Install wmlab if need be, and return the exit status. With --check, only return 1 if an install is needed."""
    extras = ["test", *(word for word in arguments if word != "--check")]
    if all(stamp_path(extra).exists() for extra in extras):
        return 0
    if "--check" in arguments:
        return 1
    # An earlier attempt may have stopped halfway, and left an environment without pip.
    has_environment = PYTHON.exists() and pip("--version", quiet=True)
    if not has_environment and not make_environment():
        say("No environment could be made. On Debian or Ubuntu, install python3-venv, and run this again.")
        return 1
    say("Installing wmlab into .venv. This happens once, and takes a few minutes.")
    install_cpu_torch()
    if not install_wmlab(extras):
        return 1
    for extra in extras:
        stamp_path(extra).touch()
    return 0


def make_environment() -> bool:
    """Make an empty .venv, in place of any that exists, and tell whether that worked."""
    command = [sys.executable, "-m", "venv", "--clear", VENV]
    return subprocess.run(command, stdout=sys.stderr, check=False).returncode == 0


def install_cpu_torch() -> None:
    """Install torch's build for the CPU, where that is wanted: the tested version, or failing that any."""
    index = torch_index()
    if not index or pip("show", "torch", quiet=True):
        return
    tested_torch = re.findall(r"^torch==\S+", CONSTRAINTS.read_text(encoding="utf-8"), re.MULTILINE)[0]
    for requirement in (tested_torch, "torch"):
        if pip("install", "--quiet", "--no-deps", "--index-url", index, requirement):
            return
    say(f"{index} gave no torch, so pip's usual build is fetched, which is several GB.")


def install_wmlab(extras: list[str]) -> bool:
    """Install wmlab with the tested versions, or failing that with any, and tell whether that worked."""
    install = ["install", "--quiet", "--editable", f".[{','.join(extras)}]"]
    if pip(*install, "--constraint", CONSTRAINTS.name):
        return True
    say("The tested versions could not be installed here. Trying any that wmlab accepts.")
    return pip(*install)


def torch_index() -> str:
    """Return the index of torch's build for the CPU, or "" if torch should come from pip's usual source.

    On Linux, PyPI's torch brings CUDA, which is wasted without a GPU. But if the user has set pip's sources, they hold.
    """
    settings = subprocess.run([PYTHON, "-m", "pip", "config", "list"], capture_output=True, text=True, check=False)
    has_sources = re.search(r"\.((extra-)?index-url|find-links|no-index)=", settings.stdout)
    has_gpu = NVIDIA_DRIVER.exists() or shutil.which("nvidia-smi")
    if sys.platform != "linux" or has_gpu or has_sources:
        return ""
    return os.environ.get("WMLAB_TORCH_INDEX", CPU_INDEX)


def stamp_path(extra: str) -> Path:
    """Return the file that marks a finished install of this extra, from this folder and its present requirements."""
    inputs = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes() + os.fsencode(f"{ROOT} {extra}")
    return VENV / f".installed-{hashlib.sha256(inputs).hexdigest()[:12]}"


def pip(*arguments: str, quiet: bool = False) -> bool:
    """Run the pip of .venv, and tell whether it succeeded."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    command = [PYTHON, "-m", "pip", *arguments]
    return subprocess.run(command, cwd=ROOT, stdout=output, stderr=output, check=False).returncode == 0


def say(line: str) -> None:
    """Print a line to stderr, which leaves stdout to the command that the install precedes."""
    print(line, file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
