"""Questions from a CSV file or a workbook mean what the same questions mean in YAML."""

import csv
import datetime
import io
import json

import numpy as np
import pytest
import rasterio

from earthrecord.authoring import build
from earthrecord.authoring.spec.benchmark_file import BenchmarkFile
from earthrecord.errors import InputError
from support.workbooks import save_xlsx

SITES = "sites:\n  lake: {folder: lake}\n"
YAML = """\
questions:
  - id: q-1
    site: lake
    question: "Did it brown, and how fast?\\nSay so."
    task: Compare
    class: computable
    theme: Drought
    reference_source: Our plots
    conclusion: [sign, rate]
    sign_accept: [-1, 0]
    placebo: true
    altered: {type: Terra NDVI, scale: 0.8, shape: ramp, from: 2018, to: 2019-06-30}
    fields:
      - {name: browned, kind: choice, options: [yes, no], reference: no}
      - {name: rate, kind: num, desc: NDVI a decade, reference: -0.03, range: [-0.04, -0.02], abs_tol: 0.01}
  - id: 2
    site: lake
    question: When?
    fields:
      - {name: year, kind: year, alt: [never], reference: 2018, accept: [2018, 2019]}
      - {name: rain, kind: num, reference: 410, depends_on: year, by_year: {2018: 410, 2019: 2.5}, by_year_range: {2018: [400, 420]}}
      - {name: floods, kind: set, reference: [2001, 2011]}
      - {name: droughts, kind: set, reference: []}
      - {name: spread, kind: ci, reference: [1.125, 2.5]}
      - {name: peaks, kind: choice, options: [1, 2, more], reference: 2}
  - id: q-3
    site: lake
    question: Why?
    fields:
      - {name: month, kind: month, reference: insufficient_evidence}
"""  # noqa: E501
ROWS = [
    {"id": "q-1", "site": "lake", "question": "Did it brown, and how fast?\nSay so."}
    | {"task": "Compare", "class": "Computable", "theme": "Drought", "conclusion": "sign; rate"}
    | {"reference_source": "Our plots", "sign_accept": "-1; 0", "placebo": True}
    | {"altered_type": "Terra\xa0NDVI", "altered_scale": 0.8, "altered_shape": "ramp"}
    | {"altered_from": 2018.0, "altered_to": datetime.date(2019, 6, 30)}
    | {"field": "browned", "kind": "choice", "options": "yes, no", "reference": "No"},
    {"field": "rate", "kind": "num", "desc": "NDVI a decade", "reference": -0.03}
    | {"range_low": -0.04, "range_high": -0.02, "abs_tol": 0.01, "Notes": "ask Ana"},
    {},
    {"id": 2, "site": "lake", "question": "When?", "placebo": "no", "field": "year"}
    | {"kind": "Year", "alt": "never", "reference": 2018.0, "accept": "2018,2019"},
    {"id": 2, "site": "lake", "field": "rain", "kind": "num", "reference": 410}
    | {"depends_on": "year", "by_year": "2018: 410; 2019: 2.5", "by_year_range": "2018: 400-420"},
    {"field": "floods", "kind": "set", "reference": "2001; 2011", "desc": "NA"},
    {"field": "droughts", "kind": "set", "reference": "none"},
    {"field": "spread", "kind": "ci", "reference": "1.1250 to 2.5"},
    {"field": "peaks", "kind": "choice", "options": "1; 2; more", "reference": 2.0},
    {"id": "q-3", "site": "lake", "question": "Why?", "field": "month", "kind": "month"}
    | {"reference": "Insufficient evidence"},
]
COLUMNS = list(dict.fromkeys(column for row in ROWS for column in row))
TABLE = [COLUMNS, *([row.get(column) for column in COLUMNS] for row in ROWS)]
SMALL = """\
id,site,question,field,kind,options,reference,range,placebo,altered_type,altered_scale,altered_from
a,lake,Did it?,did,choice,yes; no,no,,yes,Terra NDVI,0.8,2018
,,,rate,num,,0.03,0.02 to 0.04,,,,
b,lake,When?,year,year,,2019,,,,,
"""


def as_csv(table, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(table)
    return text.getvalue()


def describe(folder, questions):
    (folder / "benchmark.yaml").write_text(SITES + questions)
    return BenchmarkFile(folder / "benchmark.yaml")


def lines_of(file):
    return json.dumps(
        [
            [each.model_dump(), each.shared_keys(), each.reference_line()]
            for each in file.description.questions
        ]
    )


@pytest.fixture
def lake(tmp_path):
    (folder := tmp_path / "lake").mkdir()
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, 0, 0, -1, 2)}
    for day in ("2018001", "2019001"):
        path = folder / f"MOD13Q1.A{day}.h01v01.061_250m_16_days_NDVI.tif"
        with rasterio.open(path, "w", "GTiff", 2, 2, 1, dtype="int16", **grid) as out:
            out.write(np.full((1, 2, 2), 5000, "int16"))
    return folder


def test_a_workbook_builds_the_same_bytes_as_yaml(lake, tmp_path):
    save_xlsx(tmp_path / "q.xlsx", {"Read me": [["By Ana"]], "Ours": [["Our title"], [], *TABLE]})
    build(describe(tmp_path, YAML).path, tmp_path / "a")
    build(describe(tmp_path, "questions: q.xlsx").path, tmp_path / "b")
    for name in ("questions.jsonl", "references.jsonl"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


@pytest.mark.parametrize(
    "text", [as_csv(TABLE), as_csv(TABLE, ";").replace("Say so.", "Say so!").replace(".", ",")]
)
def test_csv_with_either_decimal_mark_gives_the_questions_of_yaml(text, tmp_path):
    (tmp_path / "q.csv").write_text(text.replace("Say so!", "Say so."))
    assert lines_of(describe(tmp_path, "questions: q.csv")) == lines_of(describe(tmp_path, YAML))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (",0.03,", ",3%,", "line 3, column reference: '3%' is not a plain number"),
        (",0.03,", ',"1,250",', "line 3, column reference: .*separator of thousands"),
        (",0.03,", ",#DIV/0!,", "line 3, column reference: #DIV/0! is a spreadsheet's error"),
        (",0.03,", ",0.3,", "line 3: the reference 0.3 lies outside its range"),
        ("0.02 to 0.04", "0.02", "line 3, column range: .*not two numbers"),
        ("0.02 to 0.04", '"2,4"', "line 3, column range: a comma .* could part two items"),
        ("yes; no,no", "yes; no,nope", "line 2: Unknown option as a reference: 'nope'"),
        (",yes,Terra", ",maybe,Terra", "line 2, column placebo: 'maybe' is neither yes nor no"),
        (",2018", ",01/06/2018", "line 2, column altered_from: .*YYYY-MM-DD"),
        (",2018", ",1905-07-10", "line 2, column altered_from: .*formatted as a date"),
        ("Terra NDVI", "", "line 2: give a `type`, or a `band`"),
        (",2019,", ",2019.5,", "line 4, column reference: .*not a whole number"),
        ("rate,num", "rate,number", "line 3, column kind: input should be"),
        (",rate,", ",,", "line 3, column field: missing"),
        ("year,year,,2019", ",,,", "line 4, column field: missing"),
        ("b,lake", "b,pond", "line 4: Unknown site 'pond'"),
        ("Did it?,did,choice", '"Did\nit?",did,pick', "line 2, column kind"),
        ("8,2018\n,,,rate,num", '8,"2018\n"\n,,,rate,pick', r"line 4 \(row 3\), column kind"),
        ("b,lake", ",lake", "line 4, column question: it differs from line 2"),
        ("b,lake", "a,lake", "line 4, column question: it differs from line 2"),
        ("b,lake", "A,lake", "line 4: the id 'A' is used twice"),
        ("a,lake", ",lake", "line 2, column id: missing"),
        (",range,", ",rnage,", "'rnage'. Did you mean 'range'"),
        (",reference,", ",range_low,", "line 4: give both range_low and range_high"),
        (SMALL.partition("\n")[2], "", "holds no question"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_row(old, new, said, tmp_path):
    (tmp_path / "q.csv").write_text(SMALL.replace(old, new))
    with pytest.raises(InputError, match=rf"q\.csv.*{said}"):
        describe(tmp_path, "questions: q.csv")


def test_a_mistake_that_only_the_rasters_show_is_named_with_its_row(lake, tmp_path):
    rows = list(csv.reader(SMALL.replace("Terra NDVI", "Terra snow").splitlines()))
    save_xlsx(tmp_path / "q.xlsx", {"Ours": [[], *rows]})
    with pytest.raises(InputError, match=r"q\.xlsx, worksheet 'Ours', row 3: .* no Terra snow"):
        build(describe(tmp_path, "questions: q.xlsx").path, tmp_path / "data")


def test_a_key_chooses_between_worksheets(tmp_path):
    save_xlsx(tmp_path / "q.xlsx", {"Draft": TABLE[:3], "Final": TABLE})
    with pytest.raises(InputError, match=r"several worksheets .*'Draft', 'Final'"):
        describe(tmp_path, "questions: q.xlsx")
    assert len(describe(tmp_path, "questions: q.xlsx\nworksheet: Final").description.questions) == 3
    with pytest.raises(InputError, match="Did you mean 'Final'"):
        describe(tmp_path, "questions: q.xlsx\nworksheet: final")


def test_a_sheet_among_the_rasters_would_give_the_references_away(lake, tmp_path):
    (lake / "q.csv").write_text(SMALL)
    with pytest.raises(InputError, match=r"q\.csv, which has the references"):
        build(describe(tmp_path, "questions: lake/q.csv").path, tmp_path / "data")
