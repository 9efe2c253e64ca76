document.getElementById("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
});

const filters = document.getElementById("filters");
const questions = [...document.querySelectorAll(".questions tbody")];

function filter() {
  const { words, task, outcome, shown } = filters.elements;
  for (const question of questions) {
    question.hidden = !(
      [question.dataset.task, ""].includes(task.value) &&
      [question.dataset.outcome, ""].includes(outcome.value) &&
      question.textContent.toLowerCase().includes(words.value.trim().toLowerCase())
    );
  }
  shown.value = `${questions.filter((question) => !question.hidden).length} of ${questions.length}`;
}

if (filters) {
  filters.addEventListener("input", filter);
  filters.addEventListener("submit", (event) => event.preventDefault());
  filter();
}

for (const button of document.querySelectorAll(".questions button")) {
  button.addEventListener("click", () => {
    const details = button.closest("tbody").querySelector(".details");
    details.hidden = !details.hidden;
    button.setAttribute("aria-expanded", !details.hidden);
  });
}
