"""Checks the catalog against its makers' servers: `check_catalog.py CATALOG FOLDER`.

It saves each add-on's files as FOLDER/HOST/PATH, prints a report in Markdown, and fails if a
file, a checksum or an image is not as the catalog says. Newer releases are only reported.
"""

import hashlib
import json
import re
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

RELEASES = "https://dl.k8s.io/release"
COMPONENTS = ["apiserver", "controller-manager", "scheduler", "proxy"]

Entry = dict[str, Any]


def download(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=60) as answer:
        return bytes(answer.read())


def run(*command: str) -> str:
    return subprocess.run(
        command, check=True, capture_output=True, text=True, timeout=300
    ).stdout


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def file_faults(release: Entry, folder: Path) -> Iterator[str]:
    for file in release["files"]:
        url = release["folder"] + file["name"]
        try:
            content = download(url)
        except OSError as error:
            yield f"{url}: {error}"
            continue
        path = folder / url.removeprefix("https://")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        actual = hashlib.sha256(content).hexdigest()
        if actual != file.get("sha256", actual):
            yield f"{url} has the checksum {actual}"


def program_faults(minor: Entry) -> Iterator[str]:
    for program, expected in minor["checksums"].items():
        url = f"{RELEASES}/{newest(minor)}/bin/linux/{program}.sha256"
        try:
            if download(url).decode()[:64] != expected:
                yield f"{url} has another checksum"
        except OSError as error:
            yield f"{url}: {error}"


def image_faults(reference: str, wanted: set[str]) -> Iterator[str]:
    inspect = ["skopeo", "inspect", "--retry-times", "3", f"docker://{reference}"]
    try:
        manifests = json.loads(run(*inspect, "--raw")).get("manifests")
        # An image for one architecture has no list, and names it in its config.
        platforms = (
            [manifest.get("platform", {}) for manifest in manifests]
            if manifests
            else [json.loads(run(*inspect, "--config"))]
        )
    except subprocess.CalledProcessError as error:
        yield f"{reference}: {error.stderr.strip()}"
        return
    found = {own["architecture"] for own in platforms if own.get("os") == "linux"}
    if missing := wanted - found:
        yield f"{reference} is not built for {', '.join(sorted(missing))}"


def newest(minor: Entry) -> str:
    return f"v1.{minor['minor']}.{minor['newestPatch']}"


def kubeadm_images(minor: Entry) -> list[str]:
    names = [f"kube-{name}:{newest(minor)}" for name in COMPONENTS]
    for tags in minor["kubeadmImages"]:
        names += [f"pause:{tags['pause']}", f"etcd:{tags['etcd']}"]
        names.append(f"coredns/coredns:{tags['coredns']}")
    return [f"registry.k8s.io/{name}" for name in names]


def faults(catalog: Entry, folder: Path) -> Iterator[str]:
    images = [catalog["verifyImage"]]
    for addon in catalog["addons"]:
        for release in addon["releases"]:
            if "only from a mirror" not in release.get("knownProblem", ""):
                yield from file_faults(release, folder)
                images += release["images"] + release.get("newerImages", [])
    wanted = {image["reference"]: set(image["architectures"]) for image in images}
    for minor in catalog["kubernetes"]:
        yield from program_faults(minor)
        wanted |= {name: {"amd64", "arm64"} for name in kubeadm_images(minor)}
    for reference, architectures in wanted.items():
        yield from image_faults(reference, architectures)


def newer_releases(catalog: Entry) -> Iterator[str]:
    for minor in catalog["kubernetes"]:
        published = download(f"{RELEASES}/stable-1.{minor['minor']}.txt").decode()
        if numbers(published) > numbers(newest(minor)):
            yield f"Kubernetes {published.strip()}"
    published = download(f"{RELEASES}/stable.txt").decode().strip()
    if numbers(published)[1] > catalog["kubernetes"][0]["minor"]:
        yield f"Kubernetes {published}"

    for addon in catalog["addons"]:
        listed = run("git", "ls-remote", "--tags", "--refs", addon["repository"])
        pattern = rf"refs/tags/(?:v|{addon['name']}-)(\d+\.\d+\.\d+)$"
        tags = map(numbers, re.findall(pattern, listed, re.MULTILINE))
        known = sorted(numbers(release["version"]) for release in addon["releases"])
        # Of each series that the catalog has, and of all later ones, only the newest tag counts.
        series = {version[:2]: version for version in known}
        newer = {
            tag[:2] if tag[:2] in series else None: tag
            for tag in sorted(tags)
            # One maker has tried its release process with tags such as v999.3.0.
            if tag > series.get(tag[:2], known[-1]) and tag[0] < 999
        }
        for tag in newer.values():
            yield f"{addon['name']} v{'.'.join(map(str, tag))}"


def report(title: str, lines: list[str]) -> None:
    print(f"## {title}\n", *[f"- {line}" for line in lines] or ["None."], "", sep="\n")


def main(catalog_file: Path, folder: Path) -> int:
    catalog = yaml.safe_load(catalog_file.read_text())
    found = list(faults(catalog, folder))
    report("Faults in the catalog", found)
    report("Newer releases", list(newer_releases(catalog)))
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
