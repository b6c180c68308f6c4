"""Outside files that tests and benchmarks need. They are fetched when first used, and never committed."""

import fcntl
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILDS = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
TOOLS = Path(os.environ.get("WAVECHECK_TOOLS", ROOT / "target/tools"))


@contextmanager
def locked(name):
    """Tests run side by side, and must not fill the same folder at once."""
    TOOLS.mkdir(parents=True, exist_ok=True)
    with open(TOOLS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def apt_for(package, folder):
    """apt-get, with lists of its own for a package that is given as NAME/SUITE."""
    if "/" not in package:
        return ["apt-get", "-qq"]
    # apt fetches as another user, who must be able to come in.
    folder.chmod(0o755)
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "suite.list").write_text(f"deb http://deb.debian.org/debian {package.split('/')[1]} main\n")
    settings = {"Etc::sourcelist": folder / "suite.list", "Etc::sourceparts": "-", "State::lists": folder / "lists", "Cache": folder}
    apt = ["apt-get", "-qq", *(word for name, value in settings.items() for word in ["-o", f"Dir::{name}={value}"])]
    subprocess.run([*apt, "update"], check=True, stderr=subprocess.DEVNULL)
    return apt


def unpacked(package: str) -> Path:
    """The folder that holds the files of a Debian package."""
    home = TOOLS / "packages" / package.replace("/", "-")
    with locked(home.name):
        if not home.is_dir():
            home.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=home.parent) as folder:
                subprocess.run([*apt_for(package, Path(folder)), "download", package], cwd=folder, check=True, stderr=subprocess.DEVNULL)
                subprocess.run(["dpkg", "--extract", *Path(folder).glob("*.deb"), "files"], cwd=folder, check=True)
                Path(folder, "files").rename(home)
    return home


def python_packages(name: str, *requirements: str) -> None:
    """Makes packages of PyPI importable, from a folder of this name."""
    home = TOOLS / name
    with locked(name):
        if not home.exists():
            install = ["pip", "install", "--quiet", "--root-user-action=ignore", "--target", f"{home}.part", *requirements]
            subprocess.run([sys.executable, "-m", *install], check=True)
            os.rename(f"{home}.part", home)
    sys.path.insert(0, str(home))


def release_build() -> Path:
    """The path of an optimised wavecheck, built now unless $WAVECHECK names one."""
    if "WAVECHECK" in os.environ:
        return Path(os.environ["WAVECHECK"])
    subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=ROOT, check=True)
    return BUILDS / "release/wavecheck"


def smt_build() -> Path:
    """The same, with Z3."""
    if "WAVECHECK" not in os.environ:
        subprocess.run(["bash", "-ec", "source scripts/z3-env; cargo build --quiet --release --features smt"], cwd=ROOT, check=True)
    return Path(os.environ.get("WAVECHECK", BUILDS / "release/wavecheck"))
