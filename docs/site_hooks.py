"""MkDocs hooks that keep links to the repository's other files working on the built site.

A page links to `../../examples/planner.py`, which works on GitHub but leads out of the site. So
each such file is copied into the site, and the link is pointed at the copy.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

LINK_UPWARDS = re.compile(r"(?<=\]\()\.\./[^)#]+(?=\))")


def file_outside_docs(link, page_file):
    """Find the file that a link names, as a path from the repository's root. None within docs/."""
    target = posixpath.normpath(posixpath.join("docs", posixpath.dirname(page_file.src_uri), link))
    if target.startswith("docs/"):
        return None
    return target


def name_of_copy(target):
    """Name a file's copy so that a browser shows it as text. A notebook is left to download."""
    if target.endswith(".ipynb"):
        return f"repository/{target}"
    return f"repository/{target}.txt"


def on_files(files, config):
    root = Path(config.docs_dir).parent
    targets = set()
    for page_file in files.documentation_pages():
        for link in LINK_UPWARDS.findall(page_file.content_string):
            targets.add(file_outside_docs(link, page_file))
    for target in sorted(targets - {None}):
        # A file that is missing gets no copy, so MkDocs reports the link as broken.
        if (root / target).is_file():
            copy = File.generated(config, name_of_copy(target), abs_src_path=str(root / target))
            files.append(copy)
    return files


def on_page_markdown(markdown, page, config, files):
    def link_to_copy(match):
        target = file_outside_docs(match[0], page.file)
        if target is None:
            return match[0]
        return posixpath.relpath(name_of_copy(target), posixpath.dirname(page.file.src_uri) or ".")

    return LINK_UPWARDS.sub(link_to_copy, markdown)
