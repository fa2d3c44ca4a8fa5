"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const fold = (words) => words.normalize("NFC").toLowerCase();
const form = byId("filter"), lanes = byId("lanes"), detail = byId("detail"), zoom = byId("zoom");

const items = all("[data-agents]").map((element) => ({
  element,
  agents: element.dataset.agents.split(" "),
  paths: element.dataset.paths?.split("\n") ?? [],
  words: fold(`${element.textContent} ${element.title}`),
}));

// An item is about a path if it mentions it, or if one of its directories holds it.
function hasPath(item, wanted) {
  const holds = (path) => {
    const directory = path.replace(/\/\*\*$/, "/");
    return path === "**" || (directory.endsWith("/") && wanted.startsWith(directory));
  };
  return item.words.includes(wanted) || item.paths.some((p) => p.includes(wanted) || holds(p));
}

const left = (mark) => parseFloat(mark.style.left || mark.style.getPropertyValue("--x"));

// An arrow's label gets the room up to the next arrow that crosses its row.
function label(arrows) {
  const edges = [];
  for (const arrow of arrows.sort((a, b) => left(b) - left(a))) {
    const first = Number(arrow.style.gridRowStart), last = arrow.style.gridRowEnd - 1;
    const edge = edges[arrow.matches(".up") ? first : last] ?? 100;
    arrow.style.setProperty("--room", `${edge - left(arrow)}%`);
    for (let row = first; row <= last; row++) edges[row] = left(arrow);
  }
  lanes.classList.toggle("dense", arrows.length > 40);
}

function filter() {
  const agent = form.elements.agent.value;
  const path = fold(form.elements.path.value.trim()).replace(/^\.\//, "");
  const words = fold(form.elements.text.value).split(/\s+/).filter(Boolean);
  const active = Boolean(agent || path || words.length);
  const needed = new Set([agent]);
  let shown = 0;
  for (const item of items) {
    const matches =
      (!agent || item.agents.includes(agent)) &&
      (!path || hasPath(item, path)) &&
      words.every((word) => item.words.includes(word));
    item.element.hidden = !matches;
    shown += matches;
    if (matches && lanes.contains(item.element)) item.agents.forEach((name) => needed.add(name));
  }
  for (const lane of all("[data-lane]")) lane.hidden = active && !needed.has(lane.dataset.lane);
  label(all(".arrow:not([hidden])"));
  for (const section of all("section")) {
    const inside = all("[data-agents]", section);
    section.querySelector(".unmatched").hidden = !inside.length || inside.some((e) => !e.hidden);
  }
  byId("matches").value = active ? `${shown} of ${items.length} items match` : "";
}

let current = null;
function select(mark) {
  current?.classList.remove("current");
  current = mark;
  mark.classList.add("current");
  detail.textContent = mark.title;
}

function step(event) {
  const move = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  const marks = all(".mark:not([hidden])", lanes).sort((a, b) => left(a) - left(b));
  if (!move || !marks.length) return;
  event.preventDefault();
  select(marks[Math.max(0, Math.min(marks.length - 1, marks.indexOf(current) + move))]);
  current.scrollIntoView({ block: "nearest", inline: "nearest" });
}

form.addEventListener("input", filter);
form.addEventListener("change", filter);
form.addEventListener("reset", () => setTimeout(filter));
form.addEventListener("submit", (event) => event.preventDefault());
lanes.addEventListener("keydown", step);
lanes.addEventListener("pointerover", (event) => {
  const mark = event.target.closest(".mark");
  if (mark) select(mark);
});
zoom.addEventListener("input", () => {
  const fromEnd = (lanes.scrollWidth - lanes.scrollLeft - lanes.clientWidth) / lanes.scrollWidth;
  lanes.style.setProperty("--zoom", 2 ** zoom.value);
  lanes.scrollLeft = lanes.scrollWidth * (1 - fromEnd) - lanes.clientWidth;
});
byId("theme").addEventListener("click", () => {
  const root = document.documentElement.style;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.colorScheme = (root.colorScheme || preferred) === "dark" ? "light" : "dark";
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") form.reset();
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    form.elements.text.focus();
  }
});
form.hidden = detail.hidden = byId("zooming").hidden = false;
filter();
