// Zooms and scrolls the drawing, and keeps the scale names and an overview of a wide one in view.

import { byId, element } from "../shared/dom.js";

const ZOOMS = [0.5, 0.65, 0.8, 1, 1.25, 1.6];
const LEAST_AUTOMATIC_ZOOM = 0.8; // Any smaller, and scrolling is easier on the eyes than fitting.
const MARGIN = 12;

const canvas = byId("canvas");
const overview = byId("overview");
const lens = element("div", { className: "lens" });
let svg = null;
let blocks = [];
let zoom = 1;
let zoomedByHand = false;

export function showDrawing(drawing) {
  svg = drawing;
  canvas.replaceChildren(svg);
  trim();
  const { width } = svg.viewBox.baseVal;
  const isOneStrip = svg.querySelectorAll(".scales").length === 1;
  canvas.classList.toggle("strips", !isOneStrip);
  blocks = isOneStrip ? [...svg.querySelectorAll(".node:not(:has(.title))")].map(measure) : [];
  byId("gutter").replaceChildren();
  overview.replaceChildren();
  if (isOneStrip) showGuides();
  if (!zoomedByHand) {
    const fitting = Math.floor(canvas.clientWidth - 1) / width;
    zoom = fitting < LEAST_AUTOMATIC_ZOOM ? 1 : Math.min(fitting, 1.25);
  }
  resize();
  // The newest events matter most. The last of several strips may end short of the right edge.
  canvas.scrollTo(isOneStrip ? canvas.scrollWidth : 0, canvas.scrollHeight);
  reveal([...svg.querySelectorAll(".node:has(.title)")].at(-1));
  followScroll();
}

/** The page has its own heading and legend, so the drawing's go, with the room that they took. */
function trim() {
  for (const part of svg.querySelectorAll(":scope > title, .key, .paper")) part.remove();
  const { y, height } = svg.getBBox();
  svg.setAttribute("viewBox", `0 ${y - MARGIN} ${svg.viewBox.baseVal.width} ${height + 2 * MARGIN}`);
}

function showGuides() {
  const { y, width } = svg.viewBox.baseVal;
  const first = svg.querySelector(".node rect").x.baseVal.value;
  const rows = Math.max(...[...svg.querySelectorAll(".node rect")].map(bottomOf)) - y;
  byId("gutter").append(crop(".scales", `0 ${y} ${first - 4} ${rows + 2}`));
  const small = crop(".nodes", `0 ${y} ${width} ${rows}`);
  small.setAttribute("preserveAspectRatio", "none");
  for (const words of small.querySelectorAll("text, title")) words.remove();
  overview.append(small, lens);
}

/** Scroll no further than it takes to show a node, or its newest end if it is too wide. */
export function reveal(shape) {
  const box = shape.querySelector("rect").getBoundingClientRect();
  const from = byId("gutter").getBoundingClientRect().right + MARGIN;
  const frame = canvas.getBoundingClientRect();
  const to = frame.left + canvas.clientWidth - MARGIN;
  if (box.top < frame.top || box.bottom > frame.bottom) canvas.scrollTop += box.top - frame.top - frame.height / 2;
  if (box.right > to || box.width > to - from) canvas.scrollLeft += box.right - to;
  else if (box.left < from) canvas.scrollLeft -= Math.min(from - box.left + 100 * zoom, to - box.right);
}

const bottomOf = (rect) => rect.y.baseVal.value + rect.height.baseVal.value;

function measure(shape) {
  const { x, width } = shape.querySelector("rect").getBBox();
  const labels = [...shape.querySelectorAll(".label")];
  const widest = Math.max(...labels.map((label) => label.getBBox().width));
  return { labels, left: x, right: x + width, play: Math.max((width - widest) / 2 - 6, 0) };
}

function crop(selector, viewBox) {
  const part = svg.cloneNode(false);
  for (const name of ["width", "height", "aria-label"]) part.removeAttribute(name);
  part.setAttribute("viewBox", viewBox);
  part.append(svg.querySelector(selector).cloneNode(true));
  return part;
}

function resize() {
  for (const picture of [svg, ...byId("gutter").children]) {
    picture.setAttribute("width", picture.viewBox.baseVal.width * zoom);
    picture.setAttribute("height", picture.viewBox.baseVal.height * zoom);
  }
  byId("zoom-out").ariaDisabled = String(zoom === ZOOMS[0]);
  byId("zoom-in").ariaDisabled = String(zoom === ZOOMS.at(-1));
}

function stepZoom(step) {
  const next = step > 0 ? ZOOMS.find((other) => other > zoom) : ZOOMS.findLast((other) => other < zoom);
  if (!next) return;
  const rightEdge = (canvas.scrollLeft + canvas.clientWidth) / zoom;
  zoom = next;
  zoomedByHand = true;
  resize();
  canvas.scrollLeft = rightEdge * zoom - canvas.clientWidth;
  followScroll();
}

function followScroll() {
  overview.hidden = !overview.firstChild || canvas.scrollWidth <= canvas.clientWidth;
  lens.style.left = `${(100 * canvas.scrollLeft) / canvas.scrollWidth}%`;
  lens.style.width = `${(100 * canvas.clientWidth) / canvas.scrollWidth}%`;

  // The label of a wide block slides along it, so as to stay in sight.
  const from = (canvas.scrollLeft + byId("gutter").offsetWidth) / zoom;
  const to = (canvas.scrollLeft + canvas.clientWidth) / zoom;
  for (const { labels, left, right, play } of blocks) {
    const offCentre = (Math.max(left, from) + Math.min(right, to) - left - right) / 2;
    const shift = Math.max(-play, Math.min(play, offCentre));
    for (const label of labels) label.setAttribute("transform", `translate(${shift})`);
  }
}

function dragLens(event) {
  if (!overview.hasPointerCapture(event.pointerId)) return;
  const box = overview.getBoundingClientRect();
  canvas.scrollLeft = ((event.clientX - box.left) / box.width) * canvas.scrollWidth - canvas.clientWidth / 2;
}

byId("zoom-out").addEventListener("click", () => stepZoom(-1));
byId("zoom-in").addEventListener("click", () => stepZoom(1));
canvas.addEventListener("scroll", followScroll);
addEventListener("resize", followScroll);
overview.addEventListener("pointermove", dragLens);
overview.addEventListener("pointerdown", (event) => {
  overview.setPointerCapture(event.pointerId);
  dragLens(event);
});
