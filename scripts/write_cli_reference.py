"""Write docs/reference/command-line.md from the commands' own help.

Run it after changing a command, a flag or a help text. With --check it writes nothing, and exits
with 1 if the page is out of date.
"""

import argparse
import inspect
import re
import sys
from collections import defaultdict
from pathlib import Path

import typer

from earthrecord.cli import app

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/command-line.md"

INTRODUCTION = """\
# Command line

<!-- Written by scripts/write_cli_reference.py. To change this page, change the code and run it. -->

This page lists every command and flag. `earthrecord --help` and each command's `--help` show the
same in a terminal.

- Separate the items of a list with commas, as in `--ids lake-1,plain-1`.
- Results go to standard output. Progress and errors go to standard error.
- Add `--debug` to any command to see the traceback of an error.

| Exit status | Meaning |
|---|---|
| 0 | The work is done |
| 1 | The work is incomplete, or a check failed |
| 2 | An input is bad, or something that the command needs is missing |
"""


def escape(text):
    """Make help text safe in a table cell. Code spans stay as they are, and flags become code."""
    parts = re.split(r"(`[^`]*`)", " ".join(text.split()))
    for index in range(0, len(parts), 2):
        plain = re.sub(r"([|*\[\]])", r"\\\1", parts[index]).replace("<", "&lt;")
        parts[index] = re.sub(r"--[a-z][a-z-]*", r"`\g<0>`", plain)
    return "".join(parts)


def as_code(text):
    """Show text as code in a table cell, where a bar would end the cell on GitHub."""
    return " or ".join(f"`{part}`" for part in text.split("|"))


def table(header, rows):
    lines = ["| " + " | ".join(header) + " |", "|" + "---|" * len(header)]
    lines += ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join(lines) + "\n"


def parameter_row(name, help_text):
    """Split a line of help into the parameter, its meaning and the notes in its brackets."""
    notes = ""
    brackets = re.search(r"\s*\[([^\[\]]*)\]$", help_text)
    while brackets:
        notes = f"{brackets[1]}; {notes}".removesuffix("; ")
        help_text = help_text[: brackets.start()]
        brackets = re.search(r"\s*\[([^\[\]]*)\]$", help_text)
    notes = notes.replace("x>=", "at least ")
    return [as_code(name), escape(help_text), escape(notes)]


def parameter_tables(command, context):
    """Make a table for each group of a command's parameters, as its help groups them."""
    groups = defaultdict(list)
    for parameter in command.params:
        help_record = parameter.get_help_record(context)
        if help_record is None:
            continue
        name, help_text = help_record
        if parameter.param_type_name == "argument":
            heading = "Arguments"
            name = name.partition(" <")[0]  # without its Python type
        else:
            heading = getattr(parameter, "rich_help_panel", None) or "Options"
        groups[heading].append(parameter_row(name, help_text))
    return [table([heading, "Meaning", "Notes"], rows) for heading, rows in groups.items()]


def contexts_under(context):
    """Yield the context of each command below this one, in the order of the help."""
    for name, command in context.command.commands.items():
        inner = command.context_class(command, info_name=name, parent=context)
        if hasattr(command, "commands"):
            yield from contexts_under(inner)
        else:
            yield inner


def command_section(context):
    command = context.command
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    usage = usage.replace("{", "").replace("}", "")  # Typer's marks of a required argument
    blocks = [f"## {context.command_path}\n"]
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        blocks.append(escape(paragraph) + "\n")
    blocks.append(f"```text\n{usage}\n```\n")
    return blocks + parameter_tables(command, context)


def page_text():
    root = typer.main.get_command(app)
    root_context = root.context_class(root, info_name="earthrecord")
    overview = []
    sections = []
    for context in contexts_under(root_context):
        name = context.command_path
        summary = inspect.cleandoc(context.command.help).split("\n\n")[0]
        overview.append([f"[`{name}`](#{name.replace(' ', '-')})", escape(summary)])
        sections += command_section(context)
    blocks = [INTRODUCTION, table(["Command", "What it does"], overview)]
    blocks += parameter_tables(root, root_context)
    return "\n".join(blocks + sections)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="Only say whether it is up to date.")
    arguments = parser.parse_args()
    text = page_text()
    if not arguments.check:
        PAGE.write_text(text, encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != text:
        sys.exit(f"{PAGE} is out of date. Run `python scripts/write_cli_reference.py`.")


if __name__ == "__main__":
    main()
