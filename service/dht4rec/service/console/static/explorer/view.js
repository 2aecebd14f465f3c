// The explorer: a user's tree, their list with its reasons, and a row for each of their interests.
// The address holds `user`, `category`, `span`, the `interest` that is lit, and a `try` for each item on trial.

import { completeAddress, go, readAddress } from "../shared/address.js";
import * as api from "../shared/api.js";
import { curlBox } from "../shared/curl.js";
import { byId, isolated, removableChip } from "../shared/dom.js";
import { itemPicker, lookUpNames, nameOf } from "../shared/items.js";
import { loadModel, model } from "../shared/model.js";
import { showError, showNotices } from "../shared/notices.js";
import { userAfter, userOf, userPicker } from "../shared/users.js";
import { count, number } from "../shared/words.js";
import { showAttentionChips, showInterestChips } from "./chips.js";
import { loadInterests, showInterests } from "./interests.js";
import { showCategories, showRecommendations } from "./list.js";
import { noticesFor } from "./notices.js";
import { showTree } from "./tree.js";

export async function load(address) {
  const user = await userOf(address);
  const trial = address.getAll("try");
  const category = address.get("category") ?? "";
  const request = {
    ...(user && { user_id: user }),
    ...((trial.length || !user) && { history: trial }),
    ...(category && { categories: [category] }),
    explain: true,
    include_tree: true,
    preview: true,
  };
  const { reply, ...timing } = await api.previewList({ ...request, tree_format: "svg" });
  if (reply.model_version !== model.version) await loadModel();
  const hasStore = user && !reply.degraded;
  // The history only adds detail, so the answer is shown without it if it cannot be had.
  const stored = hasStore ? await api.fetchHistory(user).catch(() => {}) : undefined;
  const [interests, wholeTree] = await Promise.all([
    stored ? loadInterests(user) : [],
    stored && !trial.length && address.get("span") === "all" ? api.fetchWholeTree(user) : null,
    lookUpNames(trial),
  ]);
  // Finding nobody to open on may mean that the store is down.
  if (!user && !address.has("user")) reply.degraded = await userAfter(null).then(() => false, () => true);

  return () => {
    if (user) completeAddress({ user });
    showNotices(noticesFor(reply, stored));
    showUser(user);
    showHeading(user);
    showSpans(Boolean(stored), Boolean(wholeTree), trial.length > 0);
    showTree(wholeTree ?? reply.interest_tree, { user, isWhole: Boolean(wholeTree) });
    if (wholeTree) showInterestChips(interests, address.get("interest"));
    else showAttentionChips();
    showSummary(wholeTree, reply.interest_tree, stored?.events.length ?? 0);
    showRecommendations(reply, tryItem);
    showCategories([...model.categories, ...reply.items.flatMap((item) => item.categories)], category);
    showInterests(interests);
    showTrial();
    showRequest(request, timing);
  };
}

function showHeading(user) {
  byId("tree-heading").replaceChildren(...(user ? ["Interests of user ", isolated(user)] : ["Interests of a new visitor"]));
}

function showSummary(wholeTree, tree, stored) {
  const read = tree?.length ?? 0;
  const tried = byId("canvas").querySelectorAll(".tried").length;
  const events = stored + tried > read ? `the latest ${read} of ${count(stored + tried, "event")}` : count(read, "event");
  const more = byId("canvas").scrollTop > 0 ? " Scroll up for older ones." : "";
  byId("tree-summary").textContent = wholeTree
    ? `All ${count(wholeTree.length, "usable event")}, the newest last. The network reads the latest ${number(read)}.${more}`
    : tree && `The model read ${events}${tried ? `, ${tried} on trial` : ""}, the newest last.`;
}

function showSpans(hasHistory, isWhole, hasTrial) {
  byId("explorer").classList.toggle("whole", isWhole);
  byId("spans").hidden = !hasHistory;
  byId("span-window").ariaPressed = String(!isWhole);
  byId("span-all").ariaPressed = String(isWhole);
  byId("span-all").disabled = hasTrial;
  byId("span-all").title = hasTrial ? "Clear the trial to see the stored history." : "";
}

function showRequest(request, { totalMs, serverMs }) {
  const total = `${totalMs.toFixed(0)} ms round trip`;
  byId("timing").textContent = serverMs === null ? total : `${serverMs.toFixed(1)} ms · ${total}`;
  byId("curl").replaceChildren(curlBox("POST", "recommend", request));
}

function showTrial() {
  const trial = readAddress().getAll("try");
  const chips = trial.map((id, position) => removableChip(nameOf(id), () => shortenTrial(trial.toSpliced(position, 1))));
  byId("trial-bar").hidden = !trial.length;
  byId("trial").replaceChildren(...chips);
  byId("trial").scrollLeft = byId("trial").scrollWidth;
}

/** The chips follow at once, so that a second click before the answer acts on the trial as it now is. */
function changeTrial(trial, fields) {
  go({ try: trial, interest: null, ...fields });
  showTrial();
}

function shortenTrial(trial) {
  byId("tree-heading").focus({ preventScroll: true }); // The button that had the focus is about to go.
  changeTrial(trial);
}

const tryItem = (id) => changeTrial([...readAddress().getAll("try"), id], { span: null });
const pickUser = (user) => changeTrial([], { user });

const showUser = userPicker(byId("user"), pickUser);
itemPicker(byId("item"), tryItem);
byId("next-user").onclick = () =>
  userAfter(readAddress().get("user")).then(
    (user) => pickUser(user ?? ""),
    (error) => showError("The users cannot be listed.", error),
  );
byId("new-visitor").onclick = () => pickUser("");
byId("clear-trial").onclick = () => shortenTrial([]);
byId("category").onchange = (event) => go({ category: event.target.value || null });
byId("span-window").onclick = () => go({ span: null, interest: null });
byId("span-all").onclick = () => go({ span: "all" });
