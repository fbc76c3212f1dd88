"""Writes an OCI image of Holdfast from the files of the installed Debian packages.

    build-image.py NAME:TAG ARCHIVE BINARY [LOADED_LIBRARY...]

It holds what the binary needs and no other program. The same files give the same bytes.
"""
import gzip
import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tarfile
from collections.abc import Iterable
from pathlib import Path

LICENCE = Path(__file__).parents[2] / "LICENSE"
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
TYPE = "application/vnd.oci.image."

# By Debian's name, where OCI has another.
PLATFORMS = {"armhf": {"architecture": "arm", "variant": "v7"}, "i386": {"architecture": "386"}}

# What no linker knows of: by package, the files that are opened by name.
DATA = {
    "base-files": r"/os-release$|^/etc/debian_version$|/common-licenses/",
    "ca-certificates": r"/mozilla/.*\.crt$",
    "libc-bin": r"/locale/C\.utf8/",
    "libc6": r"/gconv/",
    "libgcc-s1": r"\.so\.1$",
    "tzdata": r"/zoneinfo/(?!right/|posix/|localtime)",
}


def output_of(*command: str | Path, check: bool = True) -> str:
    return subprocess.run(command, check=check, text=True, stdout=subprocess.PIPE,
                          stderr=None if check else subprocess.DEVNULL).stdout


class Archive:
    def __init__(self) -> None:
        self.entries: dict[Path, tuple[tarfile.TarInfo, bytes]] = {}

    def add(self, path: str | Path, content: bytes = b"", mode: int = 0o644,
            kind: bytes = tarfile.REGTYPE, link: str = "") -> None:
        path = Path("/", path)
        if path.parent != Path("/") and path.parent not in self.entries:
            self.add(path.parent, mode=0o755, kind=tarfile.DIRTYPE)
        info = tarfile.TarInfo(str(path.relative_to("/")))
        info.size, info.mode, info.type, info.linkname = len(content), mode, kind, link
        self.entries[path] = info, content

    def copy(self, path: Path) -> Path:
        """Adds a file of this machine and the links on the way to it. Returns its real path."""
        real = Path("/")
        for part in path.parts[1:]:
            real = real.parent if part == ".." else real / part
            if real.is_symlink():
                self.add(real, mode=0o777, kind=tarfile.SYMTYPE, link=os.readlink(real))
                real = self.copy(real.parent / os.readlink(real))
        if not real.is_dir():
            self.add(real, real.read_bytes(), real.stat().st_mode & 0o755)
        return real

    def to_bytes(self) -> bytes:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as tar:
            for path in sorted(self.entries):
                info, content = self.entries[path]
                tar.addfile(info, io.BytesIO(content))
        return packed.getvalue()


def needed_by(objects: Iterable[Path]) -> set[Path]:
    listed = output_of("ldd", *objects)
    if "not found" in listed:
        sys.exit(f"a library is missing:\n{listed}")
    return {Path(path) for path in re.findall(r"(/\S+) \(0x", listed)}


def by_soname(library: Path) -> Path:
    [name] = re.findall(r"SONAME\s+(\S+)", output_of("objdump", "-p", library))
    return library.with_name(name)


def packages_with(files: set[Path]) -> set[str]:
    """dpkg may know a file in /usr/lib as one in /lib."""
    names = {file: {str(file), str(file).removeprefix("/usr")} for file in files}
    listed = output_of("dpkg-query", "--search", *set().union(*names.values()), check=False)
    owners = {name: package for package, name in re.findall(r"^(\S+): (.*)$", listed, re.M)}
    for file in files:
        if not names[file] & owners.keys():
            sys.exit(f"{file} is from no Debian package, so scanners would not know of it")
    return set(owners.values())


def system_layer(binary: Path, loaded: list[Path]) -> Archive:
    layer = Archive()
    libraries = needed_by([binary, *loaded]) | set(map(by_soname, loaded))
    packages = packages_with({layer.copy(library) for library in libraries})
    for package, pattern in DATA.items():
        name = output_of("dpkg-query", "--show", "--showformat=${binary:Package}", package)
        packages.add(name)
        for file in output_of("dpkg-query", "--listfiles", name).splitlines():
            if re.search(pattern, file):
                layer.copy(Path(file))
    for package in packages:
        layer.copy(Path("/usr/share/doc", package.split(":")[0], "copyright"))
    status = output_of("dpkg-query", "--status", *sorted(packages))
    layer.add("var/lib/dpkg/status", status.encode())

    # This machine's own bundle may have authorities that only its owner trusts.
    authorities = sorted(path for path in layer.entries if path.suffix == ".crt")
    layer.add(BUNDLE, b"".join(path.read_bytes().rstrip() + b"\n" for path in authorities))
    layer.add("usr/lib/ssl/cert.pem", mode=0o777, kind=tarfile.SYMTYPE, link=BUNDLE)
    layer.add("etc/passwd", b"root:x:0:0::/:/nonexistent\nnobody:x:65534:65534::/:/nonexistent\n")
    layer.add("etc/group", b"root:x:0:\nnogroup:x:65534:\n")
    layer.add("tmp", mode=0o1777, kind=tarfile.DIRTYPE)
    return layer


def holdfast_layer(binary: Path) -> Archive:
    layer = Archive()
    layer.add("usr/bin/holdfast", binary.read_bytes(), 0o755)
    layer.add("usr/share/doc/holdfast/copyright", LICENCE.read_bytes())
    layer.add("etc/holdfast", mode=0o755, kind=tarfile.DIRTYPE)
    layer.add("var/lib/holdfast", mode=0o700, kind=tarfile.DIRTYPE)
    return layer


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def blob_path(descriptor: dict[str, object]) -> str:
    return "blobs/" + str(descriptor["digest"]).replace(":", "/")


def image_of(name: str, layers: list[bytes]) -> Archive:
    image = Archive()

    def add_blob(kind: str, content: bytes) -> dict[str, object]:
        descriptor: dict[str, object] = {
            "mediaType": TYPE + kind, "digest": digest_of(content), "size": len(content)}
        image.add(blob_path(descriptor), content)
        return descriptor

    architecture = output_of("dpkg", "--print-architecture").strip()
    platform = {"os": "linux", **PLATFORMS.get(architecture, {"architecture": architecture})}
    packed = [add_blob("layer.v1.tar+gzip", gzip.compress(layer, 6, mtime=0)) for layer in layers]
    config = add_blob("config.v1+json", json.dumps(platform | {
        "rootfs": {"type": "layers", "diff_ids": list(map(digest_of, layers))},
        "config": {"Entrypoint": ["/usr/bin/holdfast"], "Env": ["PATH=/usr/bin"],
                   "Cmd": ["run", "-c", "/etc/holdfast/holdfast.yml"]}}).encode())
    manifest = add_blob("manifest.v1+json", json.dumps({
        "schemaVersion": 2, "mediaType": TYPE + "manifest.v1+json", "config": config,
        "layers": packed}).encode())
    manifest.update(platform=platform, annotations={"org.opencontainers.image.ref.name": name,
                                                    "io.containerd.image.name": name})
    documents: dict[str, object] = {
        "oci-layout": {"imageLayoutVersion": "1.0.0"},
        "index.json": {"schemaVersion": 2, "manifests": [manifest]},
        # For `docker load`.
        "manifest.json": [{"Config": blob_path(config), "RepoTags": [name],
                           "Layers": list(map(blob_path, packed))}],
    }
    for path, document in documents.items():
        image.add(path, json.dumps(document).encode())
    return image


def main(name: str, archive: Path, binary: Path, *loaded: Path) -> None:
    layers = [system_layer(binary, list(loaded)), holdfast_layer(binary)]
    size = archive.write_bytes(image_of(name, [layer.to_bytes() for layer in layers]).to_bytes())
    print(f"{archive}: {name}, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
