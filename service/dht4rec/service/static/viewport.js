// Zooms and scrolls the drawing, and keeps the scale names and a strip of the whole history in view.

import { byId, element } from "./dom.js";

const ZOOMS = [0.5, 0.65, 0.8, 1, 1.25, 1.6];
const MARGIN = 12;

const canvas = byId("canvas");
const overview = byId("overview");
const lens = element("div", { className: "lens" });
let svg = null;
let zoom = 1;

export function showDrawing(drawing) {
  svg = drawing;
  canvas.replaceChildren(svg);
  const { width } = svg.viewBox.baseVal;
  const first = svg.querySelector(".node rect").x.baseVal.value;
  const rows = Math.max(...[...svg.querySelectorAll(".node rect")].map(bottomOf));
  byId("gutter").replaceChildren(crop(".scales", `0 0 ${first - 4} ${rows + 2}`));
  const strip = crop(".nodes", `0 0 ${width} ${rows}`);
  strip.setAttribute("preserveAspectRatio", "none");
  for (const words of strip.querySelectorAll("text, title")) words.remove();
  overview.replaceChildren(strip, lens);
  resize();
  canvas.scrollLeft = canvas.scrollWidth; // The newest events matter most.
  moveLens();
}

/** Scroll no further than it takes to show a node, or its newest end if it is too wide. */
export function reveal(shape) {
  const box = shape.querySelector("rect").getBoundingClientRect();
  const from = byId("gutter").getBoundingClientRect().right + MARGIN;
  const to = canvas.getBoundingClientRect().right - MARGIN;
  if (box.right > to || box.width > to - from) canvas.scrollLeft += box.right - to;
  else if (box.left < from) canvas.scrollLeft -= Math.min(from - box.left + 100 * zoom, to - box.right);
}

const bottomOf = (rect) => rect.y.baseVal.value + rect.height.baseVal.value;

function crop(selector, viewBox) {
  const part = svg.cloneNode(false);
  for (const name of ["width", "height", "aria-label"]) part.removeAttribute(name);
  part.setAttribute("viewBox", viewBox);
  part.append(svg.querySelector(selector).cloneNode(true));
  return part;
}

function resize() {
  for (const picture of [svg, byId("gutter").firstChild]) {
    picture.setAttribute("width", picture.viewBox.baseVal.width * zoom);
    picture.setAttribute("height", picture.viewBox.baseVal.height * zoom);
  }
  byId("zoom-out").ariaDisabled = String(zoom === ZOOMS[0]);
  byId("zoom-in").ariaDisabled = String(zoom === ZOOMS.at(-1));
}

function stepZoom(step) {
  const next = ZOOMS[ZOOMS.indexOf(zoom) + step];
  if (!next) return;
  const rightEdge = (canvas.scrollLeft + canvas.clientWidth) / zoom;
  zoom = next;
  resize();
  canvas.scrollLeft = rightEdge * zoom - canvas.clientWidth;
  moveLens();
}

function moveLens() {
  overview.hidden = canvas.scrollWidth <= canvas.clientWidth;
  lens.style.left = `${(100 * canvas.scrollLeft) / canvas.scrollWidth}%`;
  lens.style.width = `${(100 * canvas.clientWidth) / canvas.scrollWidth}%`;
}

function dragLens(event) {
  if (!overview.hasPointerCapture(event.pointerId)) return;
  const box = overview.getBoundingClientRect();
  canvas.scrollLeft = ((event.clientX - box.left) / box.width) * canvas.scrollWidth - canvas.clientWidth / 2;
}

byId("zoom-out").addEventListener("click", () => stepZoom(-1));
byId("zoom-in").addEventListener("click", () => stepZoom(1));
canvas.addEventListener("scroll", moveLens);
addEventListener("resize", moveLens);
overview.addEventListener("pointermove", dragLens);
overview.addEventListener("pointerdown", (event) => {
  overview.setPointerCapture(event.pointerId);
  dragLens(event);
});
