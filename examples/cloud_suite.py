"""A suite of one's own: is the image cloudy? The dataset is cloudy/*.png and clear/*.png."""

from PIL import Image

from earthrecord.errors import MissingDataError
from earthrecord.suites import AskedSuite, Grading, Item, mean_of, read_yes_no


class Clouds(AskedSuite):
    title = "Clouds"
    credit = "An example."
    source = "Put images into the folders cloudy and clear of {folder}."

    def load(self):
        paths = sorted(self.folder.glob("*/*.png"))
        if not paths:
            raise MissingDataError(f"{self.folder} has no images.")
        items = []
        for path in paths:
            sky = path.parent.name
            items.append(Item(id=f"{sky}/{path.name}", groups={"sky": sky}))
        return items

    def prompt(self, item):
        return "Are there clouds in this image? Answer yes or no."

    def image_files(self, item):
        return [self.folder / item.id]

    def read_reply(self, item, text):
        return {"response": text}

    def grade(self, items, predictions, judge):
        grading = Grading(counts={}, metrics={"accuracy": mean_of("right")})
        for item in items:
            answer = read_yes_no(predictions.text(item.id, ["response"]))
            gold = "yes" if item.groups["sky"] == "cloudy" else "no"
            grading.counts[item.id] = {"right": answer == gold}
            if answer is None and item.id in predictions.rows:
                grading.unreadable.append(item.id)
        return grading

    def write_sample(self):
        for sky, colour in (("cloudy", "white"), ("clear", "green")):
            (self.folder / sky).mkdir(exist_ok=True)
            Image.new("RGB", (64, 64), colour).save(self.folder / sky / "1.png")
        (self.folder / "predictions.csv").write_text("id,response\ncloudy/1.png,yes\n")
        return "predictions.csv"
