// The page Audit: doubtful regions, each settled in one click. The server runs it and keeps it.

import { audit, classOf, classes, titleOf } from "../model/resources.js";
import { go } from "../model/route.js";
import { update, watch } from "../model/state.js";
import { change } from "../model/tasks.js";
import { card } from "./cards.js";
import { button, byId, element, list, nameTag, percent, say } from "./dom.js";

const nameOf = (id) => classOf(id)?.name ?? "?";

export const suspectQuestion = ({ label_id, suggested_id }) => element("strong", {}, `${nameOf(label_id)}, or ${nameOf(suggested_id)}?`);

export function suspectVerdict({ id, suggested_id, outcome, may_undo }) {
  const act = (text, action) => () => change(text, "POST", `audit/${id}/${action}`);
  const undo = may_undo ? [button("Undo", act("Undoing…", "undo"))] : [];
  const choices = {
    open: () => [button(`Make it ${nameOf(suggested_id)}`, act("Relabelling…", "fix"), "primary"), button("Dismiss", act("Dismissing…", "dismiss"))],
    fixed: () => [element("span", { className: "badge good" }, "✓ Fixed"), ...undo],
    dismissed: () => [element("span", { className: "badge" }, "Dismissed"), ...undo],
  };
  return element("div", { className: "verdict bar" }, ...choices[outcome]());
}

function suspectCard(suspect) {
  const { id, photo, image, box, score, suggested_id, outcome } = suspect;
  const open = () => {
    update({ classId: suggested_id });
    go({ page: "label", photo, box, suspect: id }, "Audit");
  };
  const content = [suspectQuestion(suspect), nameTag(`${percent(score)} · ${titleOf(image)}`, "quiet")];
  const made = card([`audit/${id}/thumbnail`], open, content, suspectVerdict(suspect));
  made.classList.add(outcome);
  return made;
}

function dismissedCard({ id, image_id, image, name, photo, box, label_id }) {
  const undo = button("Undo", () => change("Undoing…", "DELETE", `audit/dismissed/${id}`, { image_id }));
  const content = [element("strong", {}, nameOf(label_id)), nameTag(titleOf(name), "quiet")];
  return card(["images/thumbnail", { image, box }], () => go({ page: "label", photo, box }, "Audit"), content, element("div", { className: "verdict bar" }, undo));
}

function summary(found, error) {
  if (error || !found) return error?.message;
  if (found.running) return "Checking every stored region. Thousands of images can take minutes.";
  if (!found.suspects) return "Run the audit to find labels that look wrong.";
  return found.suspects.length ? "" : "No label is contradicted by the other images.";
}

export function showAudit() {
  byId("run-audit").onclick = () => change("Starting…", "POST", "audit");
  watch(
    () => [audit.value, audit.error, classes()],
    (found, error) => {
      // The names are a part of what a card shows, so a renamed class renews it.
      const named = (each) => ({ ...each, label: nameOf(each.label_id), suggested: nameOf(each.suggested_id) });
      list(byId("suspects"), found?.suspects?.map(named) ?? [], suspectCard);
      list(byId("dismissed"), found?.dismissed.map(named) ?? [], dismissedCard);
      byId("dismissed-title").hidden = !found?.dismissed.length;
      say("audit-text", summary(found, error)).classList.toggle("busy", Boolean(found?.running));
      byId("run-audit").disabled = Boolean(found?.running);
    },
  );
}
