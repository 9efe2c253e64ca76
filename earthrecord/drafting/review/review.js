
const search = document.getElementById("search");
const cards = [...document.querySelectorAll(".card")];
const cardTexts = cards.map((card) => card.querySelector("header").textContent.toLowerCase());

function filterCards() {
  const { words, task, site, shown } = search.elements;
  const wanted = words.value.toLowerCase().split(/\s+/);
  cards.forEach((card, index) => {
    card.hidden = !(
      [card.dataset.task, ""].includes(task.value) &&
      [card.dataset.site, ""].includes(site.value) &&
      wanted.every((word) => cardTexts[index].includes(word))
    );
  });
  shown.value = `${cards.filter((card) => !card.hidden).length} of ${cards.length}`;
}

search.addEventListener("input", filterCards);
search.addEventListener("submit", (event) => event.preventDefault());
filterCards();

// What is packed is markup from evidence.html, in which all text is already escaped.
async function unpack(evidence) {
  const bytes = Uint8Array.from(atob(evidence.dataset.packed), (letter) => letter.charCodeAt(0));
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  evidence.innerHTML = await new Response(stream).text();
  delete evidence.dataset.packed;
}

const nearby = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) {
        nearby.unobserve(target);
        unpack(target.querySelector(".evidence"));
      }
    }
  },
  { rootMargin: "1500px" },
);
cards.forEach((card) => nearby.observe(card));
