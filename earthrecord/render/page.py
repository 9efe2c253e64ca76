"""One HTML page that needs no network, from a template that extends ours."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

import earthrecord
from earthrecord.render.blocks import as_html, format_interval, format_number

_FOLDER = Path(__file__).parent / "templates"


def render_page(template: Path, **values: Any) -> bytes:
    """Fill in a template. The page may run only its own script, and may fetch nothing.

    A .css or .js file beside the template, with its name, is added to the shared one.
    """
    environment = Environment(
        loader=FileSystemLoader([template.parent, _FOLDER]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_number": format_number,
        "format_interval": format_interval,
        "blocks": lambda blocks: Markup(as_html(blocks)),
    }
    style = _shared_and_own(template, ".css")
    script = _shared_and_own(template, ".js")
    page = environment.get_template(template.name).render(
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=earthrecord.__version__,
        **values,
    )
    return page.encode(errors="replace")


def _shared_and_own(template: Path, suffix: str) -> str:
    """Read the style or script that all pages share, and then the template's, if it has one."""
    text = (_FOLDER / f"page{suffix}").read_text("utf-8")
    own = template.with_suffix(suffix)
    if own.exists():
        text += own.read_text("utf-8")
    return text
