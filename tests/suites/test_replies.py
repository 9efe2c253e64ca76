"""Hard cases of reading an answer, both ways: what must be read, and what must not be guessed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earthrecord.suites import read_choice, read_yes_no
from earthrecord.suites.bigearthnet.boxes import read_box
from earthrecord.suites.earth_bench.metrics import read_letter
from earthrecord.suites.ovearth.chat import read_outlines
from earthrecord.suites.rsfaith.words import split_reply, to_choice

OPTIONS = ["Spring", "mixed forest", "forest", "Cold, no dry season"]


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *[
            (reply, "b")
            for reply in ("b", "B", "**B**", "(b).", "b)", "[B]", "b: it is", "`b`", "'b'")
        ],
        *[(reply, "b") for reply in ("\\boxed{B}", "<answer>b</answer>", "B - mixed forest")],
        ("a", "a"),
        ("A.", "a"),
        ("**b)** mixed forest", "b"),
        ("b) mixed forest, because a) is too early", "b"),
        ("b) mixed forest. a) is wrong", "b"),
        ("The answer is b.", "b"),
        ("The correct answer is **(C)**", "c"),
        ("I see a lake.\nAnswer: D", "d"),
        ("The answer is a.", "a"),
        ("The answer is A because of the blossom", "a"),
        ("Option a) looks close, but the answer is c.", "c"),
        ("<think>a) or c)? The answer is a.</think>d", "d"),
        ("It is a mixed forest.", "b"),
        ("A forest.", "c"),
        ("The answer is a forest", "c"),
        ("cold, no dry season", "d"),
        ("a) Spring is unlikely because of the snow.\nThe answer is d", "d"),
        ("a) is plausible. Final answer: c", "c"),
        ("I rule out option a; it is c) forest", "c"),
        ("Answer: A cold scene, so d)", "d"),
        ("The correct one is (d).", "d"),
        ("Not Spring, but a forest.", "c"),
        ("It is not Spring.", None),
        ("<think>maybe the answer is b, but", None),
        ("a lake", None),
        ("A field of wheat", None),
        ("The answer is a lake.", None),
        ("a or b", None),
        ("a) or c)", None),
        ("B/C", None),
        ("b, c", None),
        ("The answer is b or c.", None),
        ("The answer is b. The answer is c.", None),
        ("The answer is b. No, the answer is c.", "c"),
        ("Answer: A\nWait, there is snow. Final answer: D", "d"),
        ("B. Actually, it's C.", "c"),
        ("The answer is b. Actually, option c is tempting, but wrong.", "b"),
        ("The answer is b. Wait, the answer is c or d.", None),
        ("Answer: C. That is my final answer.", "c"),
        *[(reply, "b") for reply in ("\uff22", "\uff08\uff22\uff09", "\u3010B\u3011", "B\u3002")],
        *[
            (reply, "b")
            for reply in ("答案\uff1aB", "正确答案是B\uff0c因为有树", "所以选B", "答えはBです")
        ],
        *[(reply, "b") for reply in ("정답: B", "La respuesta correcta es B.", "Ответ: B")],
        ("答案是A因为有花", "a"),
        ("答案是A。等等\uff0c答案是C", "c"),
        ("答案是A或B", None),
        ("选项A不对", None),
        *[
            (reply, "b")
            for reply in ("B<|im_end|>", "<s>B</s>", "B<end_of_turn>", "B<\uff5cend\uff5c>")
        ],
        ("<|begin_of_box|>B<|end_of_box|>", "b"),
        ("<|channel|>analysis<|message|>Answer: A<|end|><|channel|>final<|message|>B", "b"),
        ("<|channel|>analysis<|message|>The answer is A, or", None),
        ("Option A is too early.\n<Answer>C.forest<Answer>", "c"),
        ("So: <|begin_of_box|>Answer>B<|end_of_box|>", "b"),
        ("I cannot choose from the options (A, B, C, or D).", None),
        ("It is in C.jpg", None),
        ("a) Spring, b) mixed forest, c) forest, d) Cold, no dry season", None),
        ("a) Spring\nb) mixed forest", None),
        ("Spring, in a forest", None),
        ("Offspring of forests", None),
        ("e", None),
        ("c.f. the map", None),
        ("", None),
    ],
)
def test_a_choice(reply, letter):
    expected = "abcd".index(letter) if letter else None
    assert read_choice(reply, OPTIONS) == expected


@pytest.mark.parametrize(("reply", "index"), [("12", 2), ("There are 2.", 1), ("1.2 or so", None)])
def test_a_number_is_not_found_inside_another(reply, index):
    assert read_choice(reply, ["1", "2", "12"]) == index


def test_letters_that_name_images_are_no_choice():
    assert read_choice("<Answer>A > C > B<Answer>", ["A > B > C", "B > A > C", "A > C > B"]) == 2


@pytest.mark.parametrize(
    ("reply", "word"),
    [
        ("Yes", "yes"),
        ("**No**.", "no"),
        ("\uff39\uff45\uff53<|eot_id|>", "yes"),
        ("是的\uff0c有水。", "yes"),
        ("Yes, there is no doubt.", "yes"),
        ("I would say no.", "no"),
        ("<think>yes?</think>No", "no"),
        ("It could be yes, it could be no.", None),
        ("Yes or no", None),
        ("Nothing is known; my eyes fail.", None),
        ("A no-data strip hides it.", None),
        ("", None),
    ],
)
def test_yes_or_no(reply, word):
    assert read_yes_no(reply) == word


@pytest.mark.parametrize(
    ("reply", "box"),
    [
        ("[0.49 0.0, 1.0 0.2]", (0.49, 0, 1, 0.2)),
        ("At (0.83, 0.06) lies [1,.2,0.5,0]", (0.5, 0, 1, 0.2)),
        ('[{"bbox_2d": [10, 20, 30, 40], "label": "lake"}]', (10, 20, 30, 40)),
        ("[[0.1, 0.2], [0.3, 0.4]]", (0.1, 0.2, 0.3, 0.4)),
        ("(0.1,0.2),(0.3,0.4)", (0.1, 0.2, 0.3, 0.4)),
        ("<p>lake</p> {<64><0><100><71>}", (64, 0, 100, 71)),
        ("{<40><30><60><70>|<90>}", (30, 40, 70, 60)),
        ("[0.1 0.2 0.3]", None),
        ("[1, 2, 3, 4, 5]", None),
        ("0.1 0.2 0.3 0.4", None),
    ],
)
def test_a_box(reply, box):
    assert read_box(reply) == box


@pytest.mark.parametrize(
    ("reply", "sizes"),
    [
        ('```json\n[{"box": [1, 2, 3, 4]}, {"polygon": [[0, 0], [4, 0], [2, 3]]}]\n```', [4, 3]),
        ("[[1, 2, 3, 4], [5, 6, 7, 8]]", [4, 4]),
        ("The pond (see [1]) is at [(0, 0), (4, 0), (2, 3)].", [3]),
        ('{"objects": [{"label": "pond", "bbox_2d": [1, 2, 3, 4]}]}', [4]),
        ('1. {"box": [1, 2, 3, 4]}\n2. {"box": [5, 6, 7, 8]}\nSo [1, 2, 3, 4]', [4, 4]),
        ('{"notes": [], "objects": [{"polygon": null, "box": [1, 2, 3, 4]}]}', [4]),
        ('[{"box_2d": [1, 2, 3, 4]}]', [4]),
        ("{<1><2><3><4>|<30>}<delim>{<5><6><7><8>}", [4, 4]),
        ("No problem! It is in the north.", None),
        ("No runway is visible.", []),
        ("[]", []),
        ("None.", []),
        ("There is no runway.", []),
        ('[{"box": [1, 2, 3, 4]}, {"box": [5, 6', None),
        ("It is in the north.", None),
        ("[1, 2, NaN, 4]", None),
        ("", None),
    ],
)
def test_shapes(reply, sizes):
    outlines = read_outlines(reply)
    assert (None if outlines is None else list(map(len, outlines))) == sizes


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("Evidence: a hull.\nAnswer: B", "ship"),
        ("Answer: A\nFINAL ANSWER\uff1a\n(b).", "ship"),
        ("Answer: **B**", "ship"),
        ("b) tank", "ship"),
        ("Ship!", "ship"),
        ("Answer: B or C", "ship"),
        # The authors' misreadings, which their scores include.
        ("a ship", "car"),
        ("A380", "car"),
        ("I see it.\n**Answer:** B", ""),
        ("I see it.\nSo my Answer: B", ""),
        ("I think B", "I think B"),
    ],
)
def test_rsfaith_reads_as_its_authors_do(reply, read):
    assert to_choice(split_reply(reply)[1], ["car", "ship", "tank"]) == read


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("<Answer>B</Answer> <answer>c<ANSWER>", "C"),
        ("A or <Answer>B</Answer>, not D", "B"),
        ("A, or rather **B**", "B"),
        ("(b).", None),
        ("<Answer>B<Answer> FAILED", None),
        ("<Answer>G<Answer>", None),
    ],
)
def test_earth_bench_reads_as_its_authors_do(reply, letter):
    assert read_letter(reply) == letter


PIECES = [
    *"ab[](){},.:*\n -",
    "answer is ",
    "0.5",
    "1e999",
    "9" * 400,
    '"box"',
    "yes",
    "null",
    "\ud800",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_no_reply_breaks_a_reader(reply):
    assert read_choice(reply, OPTIONS) in (None, 0, 1, 2, 3)
    assert read_yes_no(reply) in (None, "yes", "no")
    box = read_box(reply)
    assert box is None or box[0] <= box[2]
    assert all(len(points) >= 3 for points in read_outlines(reply) or ())


@pytest.mark.parametrize(
    "piece", ["[", "[1 ", "a) ", " ", "answer ", "(", "1", "answer:\n", ", ", "answer>", "{<1>"]
)
def test_a_model_that_repeats_itself_is_read_in_good_time(piece):
    reply = piece * 300_000
    assert read_yes_no(reply) is None
    assert read_box(reply) is None
    assert read_outlines(reply) is None
    assert read_choice(reply, OPTIONS) in (None, 0)
