"""Small datasets in the hub's layout, and the plain way to turn one into views."""

import gzip
import hashlib
import io
import json
import random
import shutil
import subprocess
import tarfile

from support.benchmarks import question, reference, write_lines


def write_tar(path, files, extra=(), tar_format=tarfile.PAX_FORMAT, prefix=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", format=tar_format) as tar:
        if prefix:
            tar.addfile(member(".", type=tarfile.DIRTYPE))
        for name, content in files.items():
            info = member(prefix + name, size=len(content), mtime=len(content) + 0.5, mode=0o600)
            tar.addfile(info, io.BytesIO(content))
        for info in extra:
            tar.addfile(info, io.BytesIO(bytes(info.size)))


def member(name, **attributes):
    info = tarfile.TarInfo(name)
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    return info


def checksum_line(name, content):
    return {"path": name, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}


def write_list(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress("".join(json.dumps(x) + "\n" for x in lines).encode(), mtime=0))


def usual_views(seed=0):
    """Make the files of two sites, of which `a` has an altered view and a placebo."""
    chance = random.Random(seed)
    a = {"README.md": b"Site a.\n", "count.txt": b"7\n", "empty.txt": b""}
    a |= {f"modis/{2000 + n // 4}/{n}.tif": chance.randbytes(20_000 + n * 4001) for n in range(40)}
    b = {"README.md": b"Site b.\n", f"{'long é ' * 20}/x.tif": chance.randbytes(300_000)}
    altered = a | {path: chance.randbytes(len(a[path])) for path in a if "/2009/" in path}
    placebo = {path: a[path] for path in a if "/2003/" not in path}
    return {"a": a, "b": b, "a-1-altered": altered, "a-1-placebo": placebo}


def write_dataset(folder, views, **tar_options):
    """Write views in the hub's layout.

    A view named `<site>` gets the question `<site>-1`, and `<site>-1-<version>` is its pair.
    """
    lines = []
    for view, files in views.items():
        site, _, version = view.partition("-1-")
        lines.append(question(f"{site}-1", view=view, version=version or "original"))
        write_list(folder / f"checksums/{view}.jsonl.gz", map(checksum_line, files, files.values()))
        if version:
            own = {path: files[path] for path in files if views[site].get(path) != files[path]}
            write_tar(folder / f"altered/{view}.tar", own, **tar_options)
            removed = "".join(f"{path}\n" for path in views[site] if path not in files)
            (folder / f"altered/{view}.removed.txt").write_text(removed)
        else:
            write_tar(folder / f"sites/{view}.tar", files, **tar_options)
    write_lines(folder / "questions.jsonl", lines)
    write_lines(folder / "references.jsonl", map(reference, dict.fromkeys(x["id"] for x in lines)))
    return folder


def unpack_plainly(source, data):
    """Make the data folder that the authors' script leaves."""
    data.mkdir(exist_ok=True)
    for name in ("questions.jsonl", "references.jsonl"):
        shutil.copyfile(source / name, data / name)
    lines = [json.loads(line) for line in (source / "questions.jsonl").read_text().splitlines()]
    sites = {line["id"]: line["view"] for line in lines if line["version"] == "original"}
    views = {site: site for site in sites.values()} | {x["view"]: sites[x["id"]] for x in lines}
    for view, site in views.items():
        folder = data / "views" / view
        if view != site:
            shutil.copytree(data / "views" / site, folder)
            for path in (source / f"altered/{view}.removed.txt").read_text().split():
                (folder / path).unlink()
        with tarfile.open(source / ("sites" if view == site else "altered") / f"{view}.tar") as tar:
            tar.extractall(folder, filter="data")
    return data


def contents(data):
    """Read the files of each view that has its name."""
    views = {}
    for view in (data / "views").glob("[!.]*"):
        files = [path for path in view.rglob("*") if path.is_file()]
        views[view.name] = {str(path.relative_to(view)): path.read_bytes() for path in files}
    return views


def equal_sites(count, size_bytes=400_000):
    """Make the files of sites s0, s1, ..., each with the count 7. s0 has an altered view."""
    chance = random.Random(0)
    views = {}
    for number in range(count):
        scenes = {f"scenes/{n}.tif": chance.randbytes(size_bytes // 8) for n in range(8)}
        views[f"s{number}"] = {"count.txt": b"7\n"} | scenes
    return views | {"s0-1-altered": views["s0"] | {"count.txt": b"70\n"}}


def disk_bytes(folder):
    """Measure a folder with `du`."""
    said = subprocess.run(["du", "-sk", folder], capture_output=True, text=True).stdout
    return int(said.split()[0]) * 1024 if said else 0
