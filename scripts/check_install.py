"""Install the core outside the checkout with the pinned versions, and run it as a user would.

It is installed from a wheel with pip, and from the repository's git URL with `uv tool install`.
Needs only Python, in the version that `.python-version` names.
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
SCRIPTS_DIRECTORY_NAME = "Scripts" if sys.platform == "win32" else "bin"
MAX_INSTALL_MEGABYTES = 1000
PACKAGE_ASSERTIONS = """
import importlib.resources, importlib.util, crossemo
assert importlib.resources.files(crossemo).joinpath("py.typed").is_file(), "no py.typed"
assert importlib.resources.files(crossemo).joinpath("__init__.pyi").is_file(), "no stub"
assert importlib.util.find_spec("torch") is None, "PyTorch was installed"
"""


def run_command(directory: Path, *command: object) -> str:
    """Run `command` in `directory` and return its standard output. uv's tools stay in there."""
    environment = os.environ | {
        "UV_TOOL_DIR": str(directory / "tools"),
        "UV_TOOL_BIN_DIR": str(directory / "tool-commands"),
    }
    environment.pop("PYTHONPATH", None)
    process = subprocess.run(
        list(map(str, command)), cwd=directory, env=environment, stdout=subprocess.PIPE, check=True
    )
    return process.stdout.decode()


def check_installation(directory: Path, environment_directory: Path, source_name: str) -> None:
    """Exit unless the installation writes the demo's report and labels a clip."""
    scripts_directory = environment_directory / SCRIPTS_DIRECTORY_NAME
    output_directory = directory / source_name
    run_command(directory, scripts_directory / "python", "-c", PACKAGE_ASSERTIONS)
    run_command(directory, scripts_directory / "crossemo", "demo", "--out", output_directory)
    clip_path = min(output_directory.rglob("*.wav"))
    predictions = run_command(directory, scripts_directory / "crossemo", "predict", clip_path)
    (row,) = csv.DictReader(predictions.splitlines())
    if not (output_directory / "report.html").is_file() or not row["confidence"]:
        sys.exit(f"The installation from the {source_name} wrote no report or no prediction.")


def check_size(environment_directory: Path) -> None:
    """Exit if the environment is larger than `MAX_INSTALL_MEGABYTES`."""
    paths = (path for path in environment_directory.rglob("*") if not path.is_symlink())
    megabytes = sum(path.stat().st_size for path in paths) / 1e6
    print(f"The core takes {megabytes:.0f} MB.")
    if megabytes > MAX_INSTALL_MEGABYTES:
        sys.exit(f"That exceeds MAX_INSTALL_MEGABYTES={MAX_INSTALL_MEGABYTES}.")


def main() -> None:
    python_version = (REPOSITORY_ROOT / ".python-version").read_text().strip()
    if not sys.version.startswith(f"{python_version}."):
        sys.exit(f"Run this script with Python {python_version}, not {sys.version.split()[0]}.")
    with tempfile.TemporaryDirectory(prefix="crossemo é ") as directory_name:
        directory = Path(directory_name)
        # uv splits the value of --constraints at spaces, so the file needs a relative path.
        shutil.copy(REPOSITORY_ROOT / "constraints.txt", directory)
        constraints = "-c", "constraints.txt"
        environment_directory = directory / "env"
        scripts_directory = environment_directory / SCRIPTS_DIRECTORY_NAME
        pip = scripts_directory / "python", "-m", "pip"
        venv.create(environment_directory, with_pip=True)
        run_command(directory, *pip, "wheel", "-q", "--no-deps", REPOSITORY_ROOT)
        run_command(directory, *pip, "install", "-q", *constraints, *directory.glob("*.whl"))
        check_size(environment_directory)
        check_installation(directory, environment_directory, "wheel")
        if (REPOSITORY_ROOT / ".git").exists():
            run_command(directory, *pip, "install", "-q", "uv")
            install_tool = scripts_directory / "uv", "tool", "install", "-q", *constraints
            git_url = f"git+{REPOSITORY_ROOT.as_uri()}"
            run_command(directory, *install_tool, "--python", python_version, git_url)
            check_installation(directory, directory / "tools" / "crossemo", "repository")


if __name__ == "__main__":
    main()
