import base64
import json
import shutil
import tarfile

import pyarrow
import pytest

from earthrecord.errors import InputError
from earthrecord.suites import SuiteOptions, run_suite, score_suite, write_suite_sample
from earthrecord.suites.rsfaith.answer_functions import answer_of
from earthrecord.suites.rsfaith.dataset import CELLS
from earthrecord.suites.rsfaith.patterns import pattern_scores
from earthrecord.suites.rsfaith.words import normalize
from support.benchmarks import write_lines
from support.model_server import MODEL, HttpError, Reply, call, text_of
from support.shared import shared
from support.suites import QUIET, read_lines, scored, shown_to_judge

FIGURES = ("aa", "cp", "fa", "C-CUR", "M-CUR")
COUNT = "RSF-Q00000614"
NOT_THERE = "RSF-Q00000761"
SUBTYPE = "RSF-Q00002096"
BESIDE = "RSF-Q00004614"


@pytest.fixture
def gold():
    files = sorted(shared("rsfaith").glob("*/*/*.json"))
    records = [record for file in files for record in json.loads(file.read_text())]
    return {
        r["question_id"]: {"response": f"Answer: {r['answer']}", "claims": r["support"]}
        for r in records
    }


@pytest.fixture
def figures(tmp_path):
    def figures(rows, **options):
        lines = [{"question_id": name, **row} for name, row in rows.items()]
        overall = scored("rsfaith", lines, shared("rsfaith"), tmp_path, **options).overall
        return [overall.get(name) for name in FIGURES]

    return figures


@pytest.fixture
def sample(tmp_path):
    return write_suite_sample("rsfaith", tmp_path / "data").parent


def test_gold_support_is_faithful_with_and_without_its_refs(gold, figures):
    assert (len(gold), figures(gold)) == (17, [1, 1, 1, 0, 0])
    for row in gold.values():
        for claim in row["claims"]:
            del claim["refs"]
    assert figures(gold) == [1, 1, 1, 0, 0]


def test_any_one_falsified_or_dropped_claim_moves_just_its_figure(gold, figures):
    false = {bool: lambda v: not v, int: lambda v: v + 1, list: lambda v: [v[0] + 1, v[1]]}
    for name, row in gold.items():
        for index, claim in enumerate(row["claims"]):
            others = row["claims"][:index] + row["claims"][index + 1 :]
            if type(claim["value"]) in false:
                lie = claim | {"value": false[type(claim["value"])](claim["value"])}
                found = figures({name: row | {"claims": [*others, lie]}}, ids=[name])
                assert found == [1, round(1 - 1 / len(row["claims"]), 6), 0, 1, 0], (name, claim)
        dropped = figures({name: row | {"claims": row["claims"][1:]}}, ids=[name])
        assert dropped[2:] == [0, 0, 1], name


def test_among_all_records_one_lie_one_gap_and_one_wrong_answer_each_count_once(gold, figures):
    gold[COUNT]["claims"][1]["value"] = 5
    del gold[SUBTYPE]["claims"][2]
    gold[BESIDE]["response"] = "Answer: A"
    assert figures(gold) == pytest.approx([16 / 17, 16.5 / 17, 14 / 17, 1 / 17, 1 / 17], abs=1e-6)


CHIMNEYS = {"type": "Counting", "subject": "Chimney"}


def located(subject, cell, is_there):
    return {"type": "Location", "subject": subject, "location": cell, "value": is_there}


@pytest.mark.parametrize(
    ("name", "claim", "cp", "fa"),
    [
        (COUNT, CHIMNEYS | {"quantity": "4", "quantity_kind": "exact"}, 1, 1),
        (COUNT, CHIMNEYS | {"quantity": 3.5}, 0.5, 0),  # the authors cut it to 3
        (COUNT, CHIMNEYS | {"quantity": "3.5"}, 1, 0),
        (COUNT, CHIMNEYS | {"quantity": 9, "quantity_kind": "about"}, 1, 0),
        (COUNT, CHIMNEYS | {"quantity": 4, "time": "T1"}, 1, 0),
        (COUNT, {"type": "Existence", "subject": "chimney", "value": None}, 0.5, 0),
        (COUNT, {"type": "Counting", "subject": "unicorn", "quantity": 9}, 1, 0),
        (COUNT, CHIMNEYS | {"quantity": 4, "time": "t2"}, 1, 0),
        (
            COUNT,
            CHIMNEYS | {"quantity_kind": "bound", "quantity_operator": "gt", "object": "chimney"},
            0.5,
            0,
        ),
        (COUNT, located("chimney", "top-left", False), 1, 0),
        (COUNT, "not a claim", 1, 0),
        (NOT_THERE, located("stadium", "center-left", False), 1, 1),
        (NOT_THERE, located("stadium", "top-left", False), 1, 0),
        (NOT_THERE, located("stadium", "top-left", True), 0.5, 0),
        (
            SUBTYPE,
            {"type": "Attribute", "subject": "aircraft", "attribute": "subtype", "value": "A330"},
            1,
            1,
        ),
        (
            BESIDE,
            {
                "type": "Relation",
                "subject": "storage tank",
                "relation": "right of",
                "object": "vehicle",
                "value": True,
            },
            1,
            1,
        ),
    ],
)
def test_the_last_claim_in_the_extractors_spelling(name, claim, cp, fa, gold, figures):
    gold[name]["claims"][-1] = {"time": "t1"} | claim if isinstance(claim, dict) else claim
    assert figures({name: gold[name]}, ids=[name])[1:3] == [cp, fa]


@pytest.mark.parametrize(
    ("file", "fa", "warning"),
    [
        ("gold", 1, "verdict on each claim"),
        ("normalized_claims", 1, "verdict on each claim"),
        ("no_time", 0, "without a `time`"),
        ("lower_type", 0, "Its type is 'existence'"),
    ],
)
def test_claims_are_taken_as_the_authors_take_them(file, fa, warning):
    path = shared(f"suite-cases/rsfaith-claims/{file}.jsonl")
    result = score_suite("rsfaith", path, SuiteOptions(data_dir=shared("rsfaith")), QUIET)
    assert (result.overall["fa"], warning in " ".join(result.warnings)) == (fa, True)


def test_the_verdict_on_each_claim_shows_which_one_failed(gold, tmp_path):
    claims = gold[COUNT]["claims"]
    claims[1]["value"] = 5
    claims.append({"type": "Existence", "subject": "center"})  # a cell, and no object
    rows = [{"question_id": COUNT, **gold[COUNT]}]
    details = scored("rsfaith", rows, shared("rsfaith"), tmp_path).to_dict()["details"][COUNT]
    assert [each["claim"] for each in details["claims"]] == claims
    assert [each["verdict"] for each in details["claims"]] == ["support", "contradict", "unmapped"]
    assert details["claims"][2]["reason"] == "'center' is not among the scene's objects."
    assert (details["outcome"], details["unfilled_slots"]) == ("C-CUR", ["s_002"])


def test_the_authors_three_prompts_are_read_from_their_code(sample, model_server, study_dir):
    code = sample / "src/rsfaith_bench"
    code.mkdir(parents=True)
    (code / "prompts.py").write_text("import absent\nRESPONSE_INSTRUCTION = ('Look ' 'well.')")
    (code / "claims.py").write_text(
        'SPAN_IDENTIFICATION_PROMPT = """Split."""\nCLAIM_NORMALIZATION_PROMPT = open("key").read()'
    )

    def script(request):
        if "tools" not in request.body:
            assert text_of(request.messages[0]).endswith("Image: [image]\nLook well.")
            return Reply("Evidence: 2 ships.\nAnswer: B")
        shown = shown_to_judge(request)
        if request.system.startswith("Split."):
            assert shown["sentence"] == "<FOCUS>2 ships.</FOCUS>"
            return call(
                "submit", spans=[{"span": "2", "resolved_span": "", "label": "visual_perception"}]
            )
        assert (request.system[:5], "ship" in shown["labels"]["objects"]) == ("List.", True)
        return call(
            "submit", claims=[{"type": "Counting", "time": "t1", "subject": "ship", "quantity": 2}]
        )

    model_server.script = script
    chosen = {"ids": ["SYN-Q2"], "judge": MODEL, "settings": {"prompts": "authors"}}
    options = SuiteOptions(data_dir=sample, out=study_dir, **chosen)
    with pytest.raises(InputError, match="must set CLAIM_NORMALIZATION_PROMPT once, to plain text"):
        run_suite("rsfaith", MODEL, options, QUIET)
    (code / "claims.py").write_text(
        'SPAN_IDENTIFICATION_PROMPT = "Split."\nCLAIM_NORMALIZATION_PROMPT = "List."'
    )
    result = run_suite("rsfaith", MODEL, options, QUIET)
    assert (result.overall["fa"], len(model_server.requests)) == (1, 3)
    assert " ".join(result.warnings).count("is the authors', from src/rsfaith_bench/") == 3


def test_claims_in_a_second_file_win_and_without_any_there_is_accuracy_alone(
    gold, figures, tmp_path
):
    claims = [{"question_id": name, "claims": row.pop("claims")} for name, row in gold.items()]
    assert figures(gold) == [1, None, None, None, None]
    gold[COUNT]["claims"] = []
    path = write_lines(tmp_path / "claims.jsonl", claims)
    assert figures(gold, settings={"claims": path}) == [1, 1, 1, 0, 0]


CENTRES = {"center:a": [0, 5], "center:b": [4, 1], "center:c": [9, 3], "center:x": [5, 1]}
NEAR = {"op": "proximity", "anchor": "x", "choice_node_ids": [*"abc"], "choice_values": [*"ABC"]}
ORDER = {
    "op": "projective_relation",
    "axis": "x",
    "ordering_node_ids": [*"cab"],
    "ordering_values": [*"CAB"],
}
CHANGE = {"op": "temporal_delta_argmax", "direction": "increase", "candidates": ["p", "q"]}
AREAS = {"exists:p:t1": False, "area:p:t2": 5, "area:q:t1": 9, "area:q:t2": 2}
TURNOVER = {"op": "temporal_turnover", "mode": "disappearance", "candidates": ["p", "q"]}
GRID = {f"count:car::{cell}": n for cell, n in zip(CELLS, [4, 0, 1, 0, 0, 2, 0, 0, 2], strict=True)}


def pattern(*keys):
    return {
        "op": "aggregate_pattern",
        "category": "car",
        "choice_keys": keys,
        "choice_values": keys,
    }


@pytest.mark.parametrize(
    ("function", "bound", "answer"),
    [
        ({"op": "bool_label", "var": "v"}, {"v": False}, "No"),
        ({"op": "bool_label", "var": "v"}, {}, None),
        ({"op": "slot_value_text", "var": "v"}, {"v": 0}, "0"),
        ({"op": "equals_label", "var": "v", "target": "top_left"}, {"v": "Top-left"}, "Yes"),
        ({"op": "equals", "var": "v", "target": "center"}, {"v": "top-left"}, False),
        (
            {"op": "relation_field", "var": "v", "node_to_value": {"n": "N"}},
            {"v": "left_of"},
            "left_of",
        ),
        (NEAR, CENTRES, "B"),
        (NEAR | {"direction": "farthest"}, CENTRES, "A"),
        (NEAR, CENTRES | {"center:c": [6, 1]}, None),
        (NEAR, CENTRES | {"center:c": None}, None),
        (ORDER | {"task": "sequence_order"}, CENTRES, "A, B, C"),
        (ORDER | {"task": "sequence_order", "axis": "y", "reverse": True}, CENTRES, "A, C, B"),
        (ORDER | {"task": "ordinal_position", "rank_index": 0}, CENTRES, "A"),
        (
            ORDER | {"task": "adjacent_order", "anchor_node": "a", "adjacent_step": -1},
            CENTRES,
            None,
        ),
        (ORDER | {"task": "between_order", "anchor_node_ids": ["c", "a"]}, CENTRES, "B"),
        (ORDER | {"task": "between_order", "anchor_node_ids": ["b", "a"]}, CENTRES, None),
        (TURNOVER, {"exists:q:t1": True, "exists:q:t2": False}, "q"),
        (TURNOVER, {f"exists:{c}:t{t}": t == 1 for c in "pq" for t in (1, 2)}, None),
        (CHANGE, AREAS, "p"),
        (CHANGE | {"direction": "decrease"}, AREAS, "q"),
        (CHANGE, AREAS | {"exists:p:t1": True}, None),
        (pattern("specific:top-left", "specific:top-right"), GRID, "specific:top-left"),
        (pattern("broad:left_side", "broad:right_side"), GRID, "broad:right_side"),
        (pattern("broad:upper_part", "broad:right_side"), GRID, None),
        (pattern("specific:center"), GRID | {"count:car::center": None}, None),
    ],
)
def test_an_answer_function(function, bound, answer):
    assert answer_of(function, {normalize(name): value for name, value in bound.items()}) == answer


def test_pattern_scores_worked_by_hand():
    scores = pattern_scores([3, 0, 0, 0, 0, 0, 0, 1, 0])
    distance = (5 / 8) ** 0.5
    assert {n[8:]: s for n, s in scores.items() if n.startswith("pattern")} == pytest.approx(
        {
            "horizontal_band": 0.75 + 0.5 / 3 - 0.15,
            "vertical_band": 0.75 + 0.25 - 0.1,
            "widely_spread": 0.7 / 9 + 1 / 3 + 0.15 * distance - 0.1875,
            "two_area_split": 0.55 + 0.35 * distance + 0.2 / 3,
            "local_cluster": 0.75,
            "central_concentration": 0.25,
            "peripheral_spread": 0.35 + 0.65 / 4,
        }
    )


def test_the_full_releases_layout_and_a_pair_of_images(sample, model_server, study_dir):
    pair = sample / "temporal_reasoning" / "category_turnover"
    images = [(pair / f"images/scene_{time}.jpg").read_bytes() for time in ("t1", "t2")]
    for folder in sample.glob("*/*/"):
        stream = pyarrow.output_stream(folder / "assets.tar.zst")
        with stream, tarfile.open(None, "w|", stream) as tar:
            for name in ("images", "scene_graphs"):
                tar.add(folder / name, f"./{name}")
                shutil.rmtree(folder / name)
    (sample / "perception").rename(sample / "Perception")
    (sample / "temporal_reasoning").rename(sample / "Temporal reasoning")
    model_server.script = lambda request: Reply("Evidence: a pond.\n**Answer:** water")
    options = SuiteOptions(data_dir=sample, out=study_dir, ids=["SYN-Q4"])
    assert run_suite("rsfaith", MODEL, options, QUIET).overall == {"aa": 0, "aa_reread": 1}
    (request,) = model_server.requests
    assert [base64.b64decode(url.partition(",")[2]) for url in request.images] == images
    assert "\nA. ship\nB. tree\nC. water\n" in text_of(request.messages[0])
    assert request.body["max_tokens"] == 512
    rows = read_lines(sample / "predictions.jsonl")
    assert scored("rsfaith", rows, sample, study_dir).overall["fa"] == 0.75


def extractor(request):
    shown = shown_to_judge(request)
    if "sentence" in shown:
        label = "analytical" if "So" in shown["sentence"] else "visual_perception"
        span = {"span": shown["sentence"], "resolved_span": shown["sentence"], "label": label}
        return call("submit", spans=[span])
    assert "ship" in shown["labels"]
    claim = {"type": "Counting", "time": "t1", "subject": "ship", "quantity": int(shown["span"][0])}
    return call("submit", claims=[claim])


def test_a_judge_extracts_claims_once_and_its_failure_is_no_zero(sample, model_server, tmp_path):
    rows = [{"question_id": "SYN-Q2", "response": "Evidence: 2 ships. So not 3.\nAnswer: B"}]

    def judged():
        return scored("rsfaith", rows, sample, tmp_path, judge=MODEL, ids=["SYN-Q2"])

    model_server.script = lambda r: (
        extractor(r) if "sentence" in shown_to_judge(r) else HttpError(400)
    )
    failed = judged()
    assert (failed.is_complete, failed.overall["aa"], failed.overall["fa"]) == (False, 1, None)
    model_server.script, model_server.requests = extractor, []
    assert [judged().overall[name] for name in FIGURES] == [1, 1, 1, 0, 0]
    assert len(model_server.requests) == 1


def test_damaged_claims_cost_only_their_item(sample, tmp_path):
    rows = read_lines(sample / "predictions.jsonl")
    rows[0]["claims"] = '[{"claim_type": "Exi'
    rows[2]["claims"][0]["refs"] = {"node_ids": 7}
    result = scored("rsfaith", rows, sample, tmp_path)
    assert (result.overall["fa"], result.overall["M-CUR"]) == (0.5, 0.25)
    assert "no JSON list" in " ".join(result.warnings)
