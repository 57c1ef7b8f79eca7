"""Runs a Dockerfile's stages without Docker, in root directories made by debootstrap and entered by bubblewrap.

The base image is substituted: it is Debian's minimal system for the image's release, with this Python copied
to /usr/local, where the official image has it.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

_BASE_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"}
# Build steps inherit the host's means of reaching package registries, as `docker build` passes proxies on.
_NETWORK_VARIABLES = re.compile(r"(?i).*_proxy|(PIP|UV)_.*INDEX.*|HF_HUB_.*")
_CA_BUNDLE = "/run/host-certificates.crt"
_CA_VARIABLES = dict.fromkeys(("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE"), _CA_BUNDLE)
_NETWORK_MOUNTS = (
    *("--ro-bind", "/etc/resolv.conf", "/etc/resolv.conf", "--ro-bind", "/etc/hosts", "/etc/hosts"),
    *("--ro-bind", "/etc/ssl/certs/ca-certificates.crt", _CA_BUNDLE),
)


@dataclass
class Image:
    root: Path
    environment: dict[str, str] = field(default_factory=_BASE_ENVIRONMENT.copy)
    user: int = 0
    entrypoint: list[str] = field(default_factory=list)
    command: list[str] = field(default_factory=list)

    def make_command(
        self, arguments: Sequence[str], environment: Mapping[str, str], mounts: Sequence[str], read_only: bool
    ) -> list[str]:
        """Return the host command that runs `arguments` in this root. `mounts` are bubblewrap options."""
        home = "/root" if self.user == 0 else "/home/wingice"
        variables = {"HOME": home, **self.environment, **environment}
        identity = [f"--reuid={self.user}", f"--regid={self.user}", "--clear-groups", "--bounding-set=-all"]
        return [
            *("bwrap", "--bind", str(self.root), "/", "--proc", "/proc", "--dev", "/dev"),
            *("--perms", "1777", "--tmpfs", "/dev/shm", "--ro-bind", "/sys", "/sys", *mounts),
            *(("--remount-ro", "/") if read_only else ()),
            *("--unshare-pid", "--die-with-parent", "--chdir", "/", "--clearenv"),
            *(word for name, value in variables.items() for word in ("--setenv", name, value)),
            *(("setpriv", *identity, "--no-new-privs") if self.user else ()),
            *arguments,
        ]


def build_images(dockerfile: Path, context: Path, work_directory: Path) -> dict[str, Image]:
    """Return each stage's image. Instructions completed by an earlier run with the same inputs are skipped."""
    images: dict[str, Image] = {}
    build_arguments: dict[str, str] = {}
    context_directory = _copy_context(dockerfile, context, work_directory / "context")
    context_digest = _hash_directory(context_directory)
    completed_path = work_directory / "completed.json"
    completed: dict[str, str] = json.loads(completed_path.read_text()) if completed_path.exists() else {}
    inputs_digest = hashlib.sha256(dockerfile.read_bytes() + context_digest.encode()).hexdigest()
    if completed.get("inputs") != inputs_digest:
        completed = {"inputs": inputs_digest}
    for index, (keyword, text) in enumerate(_parse_instructions(dockerfile)):
        is_completed = str(index) in completed
        print(f"{'cached' if is_completed else 'run':>6}  {keyword} {text[:110]}", flush=True)
        match keyword:
            case "ARG":
                name, _, value = text.partition("=")
                build_arguments[name] = value
            case "FROM":
                parent_name, _, name = re.sub(r"\$\{(\w+)\}", lambda m: build_arguments[m[1]], text).split()
                parent = images.get(parent_name) or _create_base_image(parent_name, work_directory / "base")
                image = images[name] = replace(
                    parent, root=work_directory / name, environment={**parent.environment}
                )
                if not is_completed:
                    _copy_root(parent.root, image.root)
            case "ENV":
                image.environment |= dict(pair.split("=", 1) for pair in shlex.split(text))
            case "USER":
                image.user = int(text)
            case "ENTRYPOINT":
                image.entrypoint = json.loads(text)
            case "CMD":
                image.command = json.loads(text)
            case "COPY" if not is_completed:
                source, target = text.split()
                (destination := image.root / target.lstrip("/")).mkdir(parents=True, exist_ok=True)
                subprocess.run(["cp", "-a", f"{context_directory}/{source}", destination], check=True)
            case "RUN" if not is_completed:
                _run_instruction(image, text, images, build_arguments)
            case "COPY" | "RUN" | "EXPOSE":
                pass
            case _:
                raise NotImplementedError(f"The instruction {keyword} is not supported.")
        completed[str(index)] = keyword
        completed_path.write_text(json.dumps(completed))
    return images


def _parse_instructions(dockerfile: Path) -> list[tuple[str, str]]:
    text = re.sub(r"(?m)^#.*$", "", dockerfile.read_text()).replace("\\\n", " ")
    return [(words[0], " ".join(words[1:])) for line in text.splitlines() if (words := line.split())]


def _copy_context(dockerfile: Path, context: Path, directory: Path) -> Path:
    """Copy what the .dockerignore file admits. It excludes everything, then lists exceptions."""
    shutil.rmtree(directory, ignore_errors=True)
    for line in dockerfile.with_name(f"{dockerfile.name}.dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source, target = context / line[1:], directory / line[1:]
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(source, target)
    return directory


def _hash_directory(directory: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, directory.rglob("*"))):
        digest.update(os.fsencode(path) + path.read_bytes())
    return digest.hexdigest()


def _copy_root(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(["cp", "-a", "--reflink=auto", source, target], check=True)


def _create_base_image(reference: str, root: Path) -> Image:
    match = re.fullmatch(r"python:(\d+\.\d+)\.\d+-slim-(\w+)", reference)
    if not match or not sys.version.startswith(f"{match[1]}."):
        raise NotImplementedError(
            f"The base image {reference} cannot be substituted with Python {sys.version}."
        )
    image = Image(root)
    if not (root / "usr/local/bin/pip").exists():
        if not (root / "etc/debian_version").exists() or (root / "debootstrap").exists():
            subprocess.run(
                ["debootstrap", "--variant=minbase", "--include=ca-certificates", match[2], root], check=True
            )
        shutil.rmtree(root / "usr/local")
        shutil.copytree(sys.base_prefix, root / "usr/local", symlinks=True, ignore=_ignore_packages)
        (root / "usr/local/bin/pip").unlink(missing_ok=True)
        _run_instruction(image, "python3 -m ensurepip --default-pip", {}, {})
    return image


def _ignore_packages(directory: str, names: list[str]) -> list[str]:
    """The substitute Python gets none of the host's packages."""
    return names if Path(directory).name == "site-packages" else ["EXTERNALLY-MANAGED"]


def _run_instruction(
    image: Image, text: str, images: Mapping[str, Image], arguments: Mapping[str, str]
) -> None:
    mounts = list(_NETWORK_MOUNTS)
    while text.startswith("--mount="):
        option, _, text = text.partition(" ")
        mount = dict(pair.split("=") for pair in option.removeprefix("--mount=").split(","))
        if mount.get("type") == "cache":  # the host's cache at the same path
            Path(mount["target"]).mkdir(parents=True, exist_ok=True)
            mounts += ["--bind", mount["target"], mount["target"]]
        else:
            mounts += ["--ro-bind", f"{images[mount['from']].root}{mount['source']}", mount["target"]]
    inherited = {name: value for name, value in os.environ.items() if _NETWORK_VARIABLES.fullmatch(name)}
    command = image.make_command(
        ["/bin/sh", "-c", text], {**inherited, **_CA_VARIABLES, **arguments}, mounts, read_only=False
    )
    subprocess.run(command, check=True)
