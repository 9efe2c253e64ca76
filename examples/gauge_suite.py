"""A suite with tools of one's own: did the river flood?

The dataset is server.py, and flooded/*.txt and dry/*.txt with a gauge's readings.
"""

import shutil
from pathlib import Path

from earthrecord.errors import MissingDataError
from earthrecord.suites import Grading, Item, ToolServer, ToolSuite, mean_of, read_yes_no


class Gauges(ToolSuite):
    title = "Gauges"
    credit = "An example."
    source = "Put readings into the folders flooded and dry of {folder}."
    packages = ("python ==3.12.15", "mcp ==1.28.1")

    def load(self):
        paths = sorted(self.folder.glob("*/*.txt"))
        if not paths:
            raise MissingDataError(f"{self.folder} has no readings.")
        return [Item(id=f"{path.parent.name}/{path.name}") for path in paths]

    def servers(self):
        return [ToolServer(name="gauges", command=("python", "server.py"))]

    def tool_files(self):
        return {"server.py": self.folder / "server.py"}

    def item_files(self, item):
        # Under another name, since the folder's name is the answer.
        return {"levels.txt": self.folder / item.id}

    def prompt(self, item):
        return "Did the water in levels.txt ever rise above 3 m? Answer yes or no."

    def read_run(self, item, text, calls):
        return {"response": text, "calls": len(calls)}

    def grade(self, items, predictions, judge):
        metrics = {"accuracy": mean_of("right"), "calls": mean_of("calls")}
        grading = Grading(counts={}, metrics=metrics)
        for item in items:
            answer = read_yes_no(predictions.text(item.id, ["response"]))
            gold = "yes" if item.id.startswith("flooded") else "no"
            calls = int(predictions.cells(item.id).get("calls", 0))
            grading.counts[item.id] = {"right": answer == gold, "calls": calls}
            if answer is None and item.id in predictions.rows:
                grading.unreadable.append(item.id)
        return grading

    def write_sample(self):
        shutil.copy(Path(__file__).with_name("gauge_server.py"), self.folder / "server.py")
        for state, levels in (("flooded", "1.2 3.4 2.0"), ("dry", "1.1 0.9 1.0")):
            (self.folder / state).mkdir(exist_ok=True)
            (self.folder / state / "1.txt").write_text(levels)
        (self.folder / "predictions.csv").write_text("id,response\nflooded/1.txt,yes\n")
        return "predictions.csv"
