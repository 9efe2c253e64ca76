"""The review page of a draft, in a real browser."""

import base64
import io

import pytest
from PIL import Image

from earthrecord.drafting.evidence import DraftedQuestion, DraftResult, SiteEvidence
from earthrecord.drafting.review import review_page
from earthrecord.render.page import render_page

MARKUP = '</script><img src=x onerror="document.title=1"><b id=injected>'
TREND_FIELDS = [
    {"name": "direction", "kind": "choice", "options": ["decrease"], "reference": "decrease"},
    {"name": "rate", "kind": "num", "reference": -0.05, "range": [-0.06, -0.04], "abs_tol": 0.005},
]


def png(colour):
    data = io.BytesIO()
    Image.new("RGBA", (40, 20), colour).save(data, "PNG")
    return f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"


def vote(family="least squares", source="Terra", **answer):
    method = {"method": "of the mean", "mask": "strict", "composite": "median"}
    return {"family": family, "source": source, "answer": answer, **method}


def chart(lines, periods=((2003, 2006),), x_label="year"):
    lines = [{"label": name, "x": list(ys), "y": list(ys.values())} for name, ys in lines.items()]
    return {"x_label": x_label, "y_label": "NDVI", "lines": lines, "periods": periods}


def maps(title="2003", plot="plot"):
    return {
        "images": {title: png("green"), "2006": png("tan")},
        "width": 40,
        "height": 20,
        "quantity": "NDVI",
        "low": 0.1,
        "high": 0.8,
        "colours": ["#d2b48c", "#008000"],
        "outlines": {
            "study area": [[(0, 0), (40, 0), (40, 20), (0, 20)]],
            plot: [[(20, 5), (45, 5), (45, 15), (20, 15)]],
        },
    }


def question(name="q", site="tura", task="Trend", text="Did it change?", fields=None, **evidence):
    spec = {"id": name, "site": site, "task": task, "question": text}
    terms = {"index": "NDVI", "months": [6], "years": (2003, 2006), "plots": []}
    defaults = {
        "spec": spec | {"fields": fields or TREND_FIELDS},
        "template": "trend",
        "terms": terms | dict.fromkeys(["earlier", "threshold", "percent"]),
        "votes": [vote(direction="decrease", rate=-0.05)],
        "checks": ["Every year is covered."],
        "pair_proofs": {},
        "chart": chart({"Terra": {2003: 0.8, 2004: 0.7, 2005: 0.7, 2006: 0.6}}),
        "maps": maps(),
    }
    return DraftedQuestion.model_validate(defaults | evidence)


def result(*questions, **changes):
    names = dict.fromkeys(question.spec.site for question in questions)
    defaults = {
        "seed": 0,
        "count": len(questions),
        "shortfall": None,
        "guessing": {"majority": 21.5},
        "sites": [SiteEvidence(name=name, record="Terra, 90 scenes.") for name in names],
        "questions": questions,
    }
    return DraftResult.model_validate(defaults | changes)


@pytest.fixture
def opened(browser, tmp_path):
    """Open a draft's page. A request or a console message, then or later, fails the test."""
    problems, pages = [], []

    def note_request(request):
        if not (request.is_navigation_request() or request.url.startswith("data:")):
            problems.append(request)

    def opened(result, **options):
        (tmp_path / "page.html").write_bytes(review_page(result))
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message))
        page.on("request", note_request)
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield opened
    for page in pages:
        page.close()
    assert problems == []


def shown_card(page, number=0):
    card = page.locator(".card:not([hidden])").nth(number)
    card.scroll_into_view_if_needed()
    card.locator(".pictures").wait_for()
    return card


def test_the_top_says_what_the_draft_is_and_what_it_lacks(opened):
    sites = [
        SiteEvidence(name="tura", record="Terra, 90 scenes.", warnings=["Terra drifts."]),
        SiteEvidence(name="bc", record="Its layers are stretched.", is_refused=True),
    ]
    questions = [question("a"), question("b"), question("c", task="Date")]
    page = opened(result(*questions, count=5, shortfall="Only 3 passed.", sites=sites))
    assert page.title().startswith("Private")
    assert "dataset" not in page.inner_text(".private")
    top = page.inner_text("main > header")
    assert all(part in top for part in ("3 questions, of 5", "No person has", "Only 3 passed."))
    assert page.inner_text("#tasks .counts").split() == ["Trend", "2", "Date", "1"]
    assert page.inner_text("#guessing .counts").split() == ["majority", "21.5%"]
    tura, refused = page.locator(".site").all_inner_texts()
    assert all(part in tura for part in ("3 questions", "90 scenes", "Terra drifts."))
    assert all(part in refused for part in ("refused", "stretched"))


def test_rejections_are_summed_over_sites_and_templates(opened):
    rejections = {"a": {"trend": {"close": 2, "gaps": 1}}, "b": {"trend": {"gaps": 4}}}
    rejections["b"]["recovery"] = {"gaps": 10}
    sites = [SiteEvidence(name=name, record="", rejections=r) for name, r in rejections.items()]
    page = opened(result(sites=sites))

    def rows(selector):
        return [" ".join(row.split()) for row in page.locator(selector).all_inner_texts()]

    assert rows("#rejected .counts") == ["gaps 15 close 2"]
    for folded in page.locator("#rejected summary").all():
        folded.click()
    assert rows("#by-template tbody tr") == ["recovery 10 10 gaps", "trend 7 5 gaps 2 close"]
    assert rows("#by-site tbody tr")[0] == "trend 3 2 close 1 gaps"


def test_votes_are_judged_by_the_range_that_the_scorer_accepts(opened):
    votes = [
        vote(direction="decrease", rate=-0.064),  # Outside the range, but within its tolerance.
        vote(source="Aqua", direction="increase", rate=0.01),
        vote("Theil-Sen", direction=None),
    ]
    card = shown_card(opened(result(question(votes=votes))))
    assert "accepts -0.065 to -0.035" in card.locator(".references").inner_text()
    direction, rate = card.locator(".field").all()
    assert "1 of 3 agree" in direction.inner_text()
    answers = direction.locator(".legend span").all_inner_texts()
    assert answers == ["decrease: 1", "increase: 1", "no clear answer: 1"]
    assert direction.locator(".answers + small").all_inner_texts() == ["1/2", "0/1", "1/2", "0/1"]
    assert "1 of 2 agree" in rate.inner_text()
    band, inside, outside = (
        rate.locator(name).first.bounding_box() for name in (".accepted", ".agrees", ".differs")
    )
    assert band["x"] < inside["x"] + inside["width"] / 2 < band["x"] + band["width"] < outside["x"]
    assert card.locator("tbody tr:visible").count() == 0
    card.get_by_text("Every vote (3)").click()
    assert card.locator("tbody tr:visible").count() == 3
    assert card.locator("td.differs").all_inner_texts() == ["increase", "0.01"]


def test_a_number_that_depends_on_the_year_is_judged_by_that_years_range(opened):
    year = {"name": "year", "kind": "year", "reference": 2004, "accept": [2004, 2005]}
    drop = {"name": "drop", "kind": "num", "reference": 0.2, "range": [0.1, 0.3]}
    drop |= {"depends_on": "year", "by_year": {"2004": 0.2, "2005": 0.5}}
    drop |= {"by_year_range": {"2004": [0.1, 0.3], "2005": [0.4, 0.6]}}
    votes = [vote(year=2005, drop=0.5), vote(year=2004, drop=0.5)]
    card = shown_card(opened(result(question(fields=[year, drop], votes=votes))))
    references = card.locator(".references").inner_text()
    assert "also accepts 2005" in references
    assert "with 2005, accepts 0.4 to 0.6" in references
    assert "1 of 2 agree" in card.locator("[data-field=drop]").inner_text()
    marked = card.locator("line.dated").get_attribute("x1")
    assert marked == card.locator("text", has_text="2004").get_attribute("x")


def test_a_gap_in_a_series_stays_a_gap_and_the_period_is_marked(opened):
    series = chart({"Terra": {2001: 0.8, 2002: 0.7, 2004: 0.6, 2006: 0.5}}, [(2003, 2006)])
    card = shown_card(opened(result(question(chart=series))))
    path = card.locator(".joined").get_attribute("d")
    assert [letter for letter in path if letter.isalpha()] == ["M", "L", "M", "M"]
    assert card.locator(".dots").get_attribute("d").count("M") == 4
    whole, period = (card.locator(name).bounding_box() for name in (".series > svg", "rect"))
    assert (period["x"] - whole["x"]) / whole["width"] == pytest.approx(2 / 6, abs=0.01)
    assert period["width"] / whole["width"] == pytest.approx(4 / 6, abs=0.01)


def test_a_satellite_keeps_its_colour_and_its_second_plot_is_dashed(opened):
    values = {2003: 0.5, 2004: 0.6}
    alone = question("a", chart=chart({"Aqua": values, "Terra": values}))
    plots = question("b", chart=chart({"Terra, plot A": values, "Terra, plot B": values}))
    page = opened(result(alone, plots))
    strokes = "paths => paths.map(p => getComputedStyle(p)).map(s => [s.stroke, s.strokeDasharray])"
    aqua, terra = shown_card(page, 0).locator(".joined").evaluate_all(strokes)
    plot_a, plot_b = shown_card(page, 1).locator(".joined").evaluate_all(strokes)
    assert aqua[0] != terra[0] == plot_a[0] == plot_b[0]
    assert plot_a[1] == "none" != plot_b[1]


def test_the_maps_decode_and_a_plot_lies_on_its_pixels_up_to_the_edge(opened):
    card = shown_card(opened(result(question())))
    widths = "images => Promise.all(images.map(i => i.decode().then(() => i.naturalWidth)))"
    assert card.locator("img").evaluate_all(widths) == [40, 40]
    box = "element => element.getBoundingClientRect().toJSON()"
    image, plot = (card.locator(name).first.evaluate(box) for name in ("img", ".of-plot path"))
    assert image["width"] / image["height"] == pytest.approx(2, abs=0.02)
    assert (plot["x"] - image["x"]) / image["width"] == pytest.approx(0.5, abs=0.01)
    assert (plot["y"] - image["y"]) / image["height"] == pytest.approx(0.25, abs=0.01)
    assert plot["right"] == pytest.approx(image["right"], abs=1)


def test_an_unanswerable_question_needs_no_votes_and_no_lines(opened):
    fields = [
        {"name": name, "kind": kind, "reference": "insufficient_evidence"}
        for name, kind in (("year", "year"), ("drop", "num"))
    ]
    card = shown_card(opened(result(question(fields=fields, votes=[], chart=chart({})))))
    text = card.inner_text()
    assert all(part in text for part in ("insufficient_evidence", "No satellite", "No method"))
    assert card.locator(".field, .every-vote").count() == 0


def test_the_filters_work_together(opened):
    questions = [
        question("a", text="Did the lake dry up?"),
        question("b", site="meke", text="Did the lake grow?"),
        question("c", site="meke", task="Date"),
    ]
    page = opened(result(*questions))

    def shown():
        return [text[0] for text in page.locator(".card:visible h3").all_text_contents()]

    page.select_option("[name=site]", "meke")
    assert shown() == ["b", "c"]
    page.select_option("[name=task]", "Trend")
    assert shown() == ["b"]
    page.select_option("[name=site]", "")
    page.fill("[name=words]", "DRY lake")
    assert shown() == ["a"]
    assert page.inner_text("[name=shown]") == "1 of 3"


def test_text_stays_text_and_fits_a_phone(opened):
    hostile = question(
        site=MARKUP,
        task=MARKUP,
        text=MARKUP,
        votes=[vote(MARKUP, MARKUP, direction=MARKUP, rate=-0.05)],
        checks=[MARKUP],
        pair_proofs={"altered": MARKUP},
        chart=chart({MARKUP: {2003: 0.5}}),
        maps=maps(MARKUP, MARKUP),
    )
    site = SiteEvidence(
        name=MARKUP, record=MARKUP, warnings=[MARKUP], rejections={MARKUP: {MARKUP: 1}}
    )
    page = opened(
        result(hostile, sites=[site], shortfall=MARKUP), viewport={"width": 390, "height": 800}
    )
    page.select_option("[name=site]", MARKUP)
    card = shown_card(page)
    for part in (".wording", ".series figcaption", ".maps", ".tallies", ".checks"):
        assert MARKUP in card.locator(part).first.inner_text()
    assert page.locator("#injected, img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert card.evaluate("card => card.scrollWidth <= card.clientWidth")


@pytest.mark.slow
def test_of_two_thousand_questions_only_those_in_view_are_unpacked(opened):
    page = opened(result(*(question(f"q{number}") for number in range(2000))))
    assert "q1999" in shown_card(page, 1999).inner_text()
    assert page.locator(".pictures").count() < 20


def test_the_same_draft_gives_the_same_page():
    assert review_page(result(question())) == review_page(result(question()))


def test_only_this_page_may_show_images(tmp_path):
    (tmp_path / "other.html").write_text('{% extends "base.html" %}')
    other = render_page(tmp_path / "other.html", private=True, warnings=[])
    assert b"img-src" not in other
    assert b"The dataset's terms forbid" in other
    assert b"; img-src data:" in review_page(result(question()))
