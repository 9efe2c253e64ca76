"""Drafting quietly, and printing what was found."""

from earthrecord.drafting import draft
from earthrecord.progress import Progress
from earthrecord.render.blocks import Table
from earthrecord.render.markup import as_markup
from support import real_records


def show(title, header, rows):
    table = Table(header, [[str(cell) for cell in row] for row in rows], title)
    print(f"\n{as_markup([table], 'markdown')}\n", flush=True)


def share(part, whole):
    return f"{part} of {whole} ({100 * part / whole:.1f}%)" if whole else "0 of 0"


def describe(question):
    fields = [
        field.model_dump(exclude={"kind", "desc", "options", "by_year_range"}, exclude_none=True)
        for field in question.spec.fields
    ]
    return f"{question.spec.id}: {question.spec.question}\n    {fields}"


def draft_sites(folder, sites, **options):
    source = real_records.write_sites_file(folder / "sites.yaml", sites)
    quiet = Progress(quiet=True)
    return draft(
        source, folder / "benchmark.yaml", data_dir=folder / "data", progress=quiet, **options
    )
