// Each row is one of the demo's public scenarios: home, product and cart.

const $ = (selector) => document.querySelector(selector);
const cart = new Set();
let viewed = null; // The item on show, and the id of the list that led to it.
let latestRequest = 0;

async function showRows() {
  const rows = [];
  if (viewed) rows.push({ scenario: "product", items: [viewed.item.item_id] });
  if (cart.size) rows.push({ scenario: "cart", items: [...cart] });
  // A list never holds its `items`.
  rows.push({ scenario: "home", items: rows.flatMap((row) => row.items) });

  const request = ++latestRequest;
  $("main").ariaBusy = "true";
  try {
    const lists = await dht4rec.page(rows);
    if (request !== latestRequest) return;
    rows.forEach((row, position) => showRow($(`#${row.scenario}`), lists[position]));
    showProblem("");
  } catch (error) {
    showProblem(error.message);
  }
  $("main").ariaBusy = "false";
}

function showRow(section, list) {
  const entries = list.items.map((item) => {
    const button = Object.assign(document.createElement("button"), { className: "card" });
    button.dataset.item = item.item_id;
    button.append(card(item));
    button.onclick = () => view(item, list.recommendation_id);
    const entry = document.createElement("li");
    entry.append(button);
    return entry;
  });
  section.querySelector("ul").replaceChildren(...entries);
  section.hidden = entries.length === 0;
}

function card(item) {
  const { image, brand, price } = item.attributes ?? {};
  const content = $("#card").content.cloneNode(true);
  if (image) content.querySelector("img").src = new URL(image, dht4rec.url);
  else content.querySelector("img").remove();
  content.querySelector("strong").textContent = item.title ?? item.item_id;
  content.querySelector("small").textContent = [brand, price?.toFixed?.(2)].filter(Boolean).join(" · ");
  return content;
}

function view(item, recommendationId) {
  viewed = { item, recommendationId };
  $("#viewed .card").replaceChildren(card(item));
  $("#viewed").hidden = false;
  $("#add").focus();
  report("click");
}

function report(type) {
  dht4rec.track({ item_id: viewed.item.item_id, type, recommendation_id: viewed.recommendationId });
  showRows();
}

function showProblem(text) {
  Object.assign($("#problem"), { textContent: text, hidden: !text });
}

if (window.dht4rec) {
  $("#add").onclick = () => {
    cart.add(viewed.item.item_id);
    $("#cart-size").textContent = `${cart.size} in your cart`;
    report("add_to_cart");
  };
  $("#start-again").onclick = () => {
    dht4rec.logout();
    location.reload();
  };
  showRows();
} else {
  showProblem("dht4rec.js did not load. Start the demo, or put your service's address in index.html.");
  $("main").ariaBusy = "false";
}
