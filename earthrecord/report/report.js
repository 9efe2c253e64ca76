
// Pictures and steps lie in a folder beside the page. What a model wrote is only ever set as text.

const NOT_FOUND = "Keep the folder whose name ends in -details beside this page.";

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function picture(url, description) {
  const link = Object.assign(element("a", "picture"), { href: url, target: "_blank" });
  const image = Object.assign(new Image(), { src: url, alt: description });
  image.addEventListener("error", () => {
    link.replaceWith(element("p", "warning", `The picture could not be loaded. ${NOT_FOUND}`));
  });
  link.append(image);
  return link;
}

function stepItem(step, folderUrl) {
  const item = element("li", "step");
  if (step.said) item.append(element("p", "said", step.said));
  if (step.tool) item.append(element("b", "tool", step.tool));
  if (step.text) item.append(element("pre", "command", step.text));
  if (step.result) item.append(element("pre", "result", step.result));
  if (step.error) item.append(element("pre", "error", step.error));
  for (const file of step.images) {
    if (file) item.append(picture(new URL(file, folderUrl), "An image that the agent looked at"));
    else item.append(element("p", "note", "An image is damaged in the transcript."));
  }
  return item;
}

function loadSteps(run) {
  const script = Object.assign(document.createElement("script"), { src: run.dataset.steps });
  const list = run.querySelector("ol");
  const finish = () => {
    script.remove();
    if (!script.steps) {
      list.replaceChildren(element("p", "warning", `The steps could not be loaded. ${NOT_FOUND}`));
    } else if (!script.steps.length) {
      list.replaceChildren(element("p", "note", "It took no step before its answer."));
    } else {
      list.replaceChildren(...script.steps.map((step) => stepItem(step, script.src)));
    }
  };
  script.addEventListener("load", finish);
  script.addEventListener("error", finish);
  document.head.append(script);
}

for (const button of document.querySelectorAll(".questions button")) {
  const place = button.closest("tbody").querySelector("[data-picture]");
  const show = () => place?.append(picture(place.dataset.picture, "The site's record"));
  button.addEventListener("click", show, { once: true });
}

for (const run of document.querySelectorAll("[data-steps]")) {
  run.addEventListener("toggle", () => loadSteps(run), { once: true });
}
