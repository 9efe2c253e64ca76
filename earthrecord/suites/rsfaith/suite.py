"""RSFaith-Bench as a suite."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from earthrecord.suites.archives import dataset_file
from earthrecord.suites.figures import Grading, mean_of, ratio_of
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions, first_filled, parse_cell, read_predictions
from earthrecord.suites.prompts import Prompt
from earthrecord.suites.replies import read_choice, without_thinking
from earthrecord.suites.rsfaith.claims import checked_claims
from earthrecord.suites.rsfaith.dataset import ASSETS, Graph, RSFaithItem, read_items
from earthrecord.suites.rsfaith.extraction import Evidence, extract_claims
from earthrecord.suites.rsfaith.sample import write_sample
from earthrecord.suites.rsfaith.sufficiency import is_sufficient, unfilled_slots
from earthrecord.suites.rsfaith.words import is_gold, normalize, split_reply, to_choice
from earthrecord.suites.suite import AskedSuite, PromptSettings
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.text import read_json, validated

_REPLY_COLUMNS = ("response", "raw_response", "prediction", "output", "text", "answer")
_CLAIM_COLUMNS = ("claims", "normalized_claims")
_FAITH_METRICS = ("cp", "fa", "C-CUR", "M-CUR")
_INSTRUCTION = (
    "Examine the image closely. First describe the visual evidence that bears on the question, "
    "then answer from that evidence. Begin with `Evidence:`, and end with a line that begins "
    "with `Answer:`."
)
_PROMPT = Prompt("the request", _INSTRUCTION, "rsfaith_bench/prompts.py", "RESPONSE_INSTRUCTION")


class RSFaithSettings(PromptSettings, frozen=True):
    claims: Path | None = None
    """A file of `question_id` and `claims`. They replace those in the predictions."""


class RSFaith(AskedSuite[RSFaithItem, RSFaithSettings]):
    """Scores answers, and also their evidence if claims are given or a judge extracts them."""

    title = "RSFaith-Bench"
    credit = "RSFaith-Bench is by its authors (2026), github.com/Lixingming18/RSFaith-Bench."
    conventions = (
        "The scoring rules are the authors'. No published score was there to check against.",
        "aa reads answers as the authors do. aa_reread is ours: it also sees `**Answer:** B`, and "
        "does not take the article in `a ship` for option A.",
    )
    id_columns = ("question_id",)
    settings_type = RSFaithSettings
    asking_settings = ("prompts",)
    source = (
        "The authors' subset of 600 records comes with their code:\n"
        "  git clone https://github.com/Lixingming18/RSFaith-Bench {folder}\n"
        "For the full release, give its name on the Hugging Face hub:\n"
        "  earthrecord suite fetch rsfaith --source OWNER/NAME --data-dir {folder}"
    )
    generate = {"temperature": 0, "max_tokens": 512}  # noqa: RUF012

    def load(self) -> list[RSFaithItem]:
        return read_items(self.folder)

    def write_sample(self) -> str:
        return write_sample(self.folder)

    def prompt(self, item: RSFaithItem) -> str:
        lettered = zip(ascii_uppercase, item.record.choices, strict=False)
        choices = [f"{letter}. {choice}" for letter, choice in lettered]
        instruction = self._prompts.text(_PROMPT)
        return "\n".join(
            [f"Question: {item.record.question}", *choices, "Image: [image]", instruction]
        )

    def image_files(self, item: RSFaithItem) -> list[Path]:
        names = filter(None, (item.record.images.t1, item.record.images.t2))
        return [dataset_file(item.folder, name, ASSETS, self.progress) for name in names]

    def read_reply(self, item: RSFaithItem, text: str) -> dict[str, Any]:
        return {"response": text}

    def grade(
        self, items: Sequence[RSFaithItem], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        predictions.drop_gold("answer", ("choices", "answer_type", "scene_graph", "program"))
        predictions.require(*_REPLY_COLUMNS, "final_answer")
        grading = Grading({}, {"aa": mean_of("aa")})
        evidence = {}
        for item in items:
            reply, record = predictions.text(item.id, _REPLY_COLUMNS), item.record
            evidence[item.id], answer = split_reply(reply)
            stated = predictions.text(item.id, ["final_answer"])
            answer = stated or answer
            reread = read_choice(stated or _last_answer(reply), record.choices)
            grading.counts[item.id] = {
                "aa": bool(answer) and is_gold(answer, record.answer, record.choices),
                "reread": reread is not None
                and normalize(record.choices[reread]) == normalize(record.answer),
            }
            names_a_choice = to_choice(answer, record.choices) in record.choices
            if item.id in predictions.rows and not names_a_choice:
                grading.unreadable.append(item.id)
                if reread is not None:
                    grading.partly_read.add(item.id)
        claims = self._given_claims(items, predictions, grading)
        if judge:
            unclaimed = [item for item in items if item.id not in claims and evidence[item.id]]
            stated_evidence = {
                item.id: Evidence(evidence[item.id], item.record, self._graph(item))
                for item in unclaimed
            }
            found = extract_claims(stated_evidence, judge, self._prompts) if unclaimed else {}
            if found is None:
                grading.awaiting_judge += _FAITH_METRICS
            else:
                claims |= found
        if not (claims or judge):
            grading.notes.append("Accuracy alone. The evidence needs claims, or --judge MODEL.")
        elif not grading.awaiting_judge:
            self._grade_evidence(items, claims, grading)
        grading.metrics["aa_reread"] = mean_of("reread")
        return grading

    def _given_claims(
        self, items: Sequence[RSFaithItem], predictions: Predictions, grading: Grading
    ) -> dict[str, list[Any]]:
        """Read each item's claims from the predictions, or from the file of the `claims` option."""
        sources, claims, damaged = [predictions], {}, []
        if self.settings.claims:
            known = {item.id for item in self.load()}
            claims_file = read_predictions(self.settings.claims, self.id_columns, known)
            claims_file.require(*_CLAIM_COLUMNS)
            grading.notes += claims_file.notes
            sources.append(claims_file)
        for source in sources:
            for item in items:
                given = first_filled(source.cells(item.id), _CLAIM_COLUMNS)
                with suppress(ValueError):  # bad JSON stays text, which is no list
                    given = parse_cell(given)
                if isinstance(given, list):
                    claims[item.id] = given
                elif given is not None:
                    claims[item.id] = []
                    damaged.append(source.rows[item.id].place)
        if damaged:
            grading.notes.append(
                f"`claims` is no JSON list, and counts as empty: {format_list(damaged, 3)}."
            )
        return claims

    def _grade_evidence(
        self, items: Sequence[RSFaithItem], claims: dict[str, list[Any]], grading: Grading
    ) -> None:
        """Add claim precision, and class right answers as faithful, contradicted or unproven."""
        unmapped, timeless = [], 0
        for item in items:
            counts, given = grading.counts[item.id], claims.get(item.id, [])
            graph = self._graph(item) if given else Graph(nodes=[])
            checked = checked_claims(given, item.record, graph)
            unmapped += [claim.reason for claim in checked if claim.label == "unmapped"]
            timeless += sum(c.label == "support" and not c.fields.get("time") for c in checked)
            labels = [claim.label for claim in checked]
            right, wrong = labels.count("support"), labels.count("contradict")
            if right + wrong:
                counts |= {"cp": right / (right + wrong), "has_cp": 1}
            if not counts["aa"]:
                outcome = "wrong"
            elif wrong:
                outcome = "C-CUR"
            else:
                outcome = "fa" if is_sufficient(checked, item.record, graph) else "M-CUR"
            counts[outcome] = 1
            grading.details[item.id] = {
                "outcome": outcome,
                "claims": [
                    {"claim": value, "verdict": claim.label, "reason": claim.reason}
                    for value, claim in zip(given, checked, strict=True)
                ],
                "unfilled_slots": unfilled_slots(checked, item.record),
            }
        grading.metrics |= {name: mean_of(name) for name in _FAITH_METRICS}
        grading.metrics["cp"] = ratio_of("cp", "has_cp")
        if without_claims := sum(not claims.get(item.id) for item in items):
            grading.notes.append(
                f"Without any claim, and so never faithful: {pluralize(without_claims, 'item')}."
            )
        if unmapped:
            grading.notes.append(
                f"Ignored, as by the authors: {pluralize(len(unmapped), 'claim')}. The first: "
                f"{unmapped[0]}"
            )
        if timeless:
            grading.notes.append(
                f"True, but without a `time`, and so no evidence: {pluralize(timeless, 'claim')}."
            )
        grading.notes.append("--json FILE writes the verdict on each claim, under `details`.")

    def _graph(self, item: RSFaithItem) -> Graph:
        path = dataset_file(item.folder, item.record.scene_graph, ASSETS, self.progress)
        return validated(Graph, read_json(path), str(path))


def _last_answer(reply: str) -> str:
    """Take the text after the last `Answer:`, even in the middle of a line or in bold."""
    text = without_thinking(reply).replace("*", "").replace("\uff1a", ":")
    start = text.lower().rfind("answer:")
    return text if start < 0 else text[start + len("answer:") :]
