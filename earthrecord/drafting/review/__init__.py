"""The review page: each drafted question with its evidence, as one file that needs no network."""

import base64
import gzip
from pathlib import Path

from earthrecord.drafting.evidence import DraftResult
from earthrecord.drafting.review import charts, summary, votes
from earthrecord.drafting.review.references import describe_fields, format_value
from earthrecord.render.page import render_page
from earthrecord.support.formatting import pluralize

__all__ = ["review_page"]


def review_page(result: DraftResult) -> bytes:
    """Write the page. It holds the references, so it is private."""
    return render_page(
        Path(__file__).with_name("review.html"),
        result=result,
        private=True,
        warnings=[result.shortfall] if result.shortfall else [],
        summary=summary.summarize(result),
        describe_fields=describe_fields,
        colours=charts.choose_colours(result.questions),
        draw_series=charts.draw_series,
        draw_outlines=charts.draw_outlines,
        count_votes=votes.count_votes,
        format_value=format_value,
        pluralize=pluralize,
        pack=_pack,
    )


def _pack(markup: str) -> str:
    """Compress a question's evidence, which the page's script unpacks when it comes into view.

    Left as markup, the votes of 2,000 questions would be millions of elements to parse.
    """
    return base64.b64encode(gzip.compress(markup.encode(errors="replace"), 4, mtime=0)).decode()
