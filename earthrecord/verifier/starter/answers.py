"""A plain start that never looks: the examples' commonest answer for the question's category.

python3 predict.py INPUTS OUTPUT    writes OUTPUT/<id>.json for each folder INPUTS/<id>
python3 predict.py --fit DATA       writes model.json, from DATA/train
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mode

MODEL = Path(__file__).with_name("model.json")


def category(sample: Path) -> str:
    return str(json.loads((sample / "question.json").read_text())["category"])


def fit(data: Path) -> dict[str, str]:
    answers = defaultdict(list)
    for label in sorted((data / "train" / "labels").iterdir()):
        answer = json.loads(label.read_text())["ground_truth"]
        answers[category(data / "train" / "inputs" / label.stem)].append(answer)
    return {name: mode(own) for name, own in answers.items()}


def main(first: str, second: str) -> None:
    if first == "--fit":
        MODEL.write_text(json.dumps(fit(Path(second))))
        return
    model = json.loads(MODEL.read_text())
    for sample in sorted(Path(first).iterdir()):
        answer = {"answer": model.get(category(sample), "yes")}
        Path(second, f"{sample.name}.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
