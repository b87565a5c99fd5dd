// What is around every page: the tabs, the notices, and dropping files.

import { moveTo } from "../model/editing.js";
import { addFiles } from "../model/queueing.js";
import { collection } from "../model/resources.js";
import { lastVisit, link } from "../model/route.js";
import { state, update, watch } from "../model/state.js";
import { byId, counted, say } from "./dom.js";

const CONNECTION = {
  down: "superdb isn't answering. Your work is kept while this tab stays open. Start superdb again, and paste its new link here.",
  restarted: "superdb was restarted. Your work is kept while this tab stays open. Paste the link that it printed here.",
};

function showPages() {
  const scrolled = {};
  watch(
    () => [state.route],
    ({ page }) => {
      for (const tab of document.querySelectorAll("nav a")) {
        const [name, section] = [tab.dataset.page, byId(`${tab.dataset.page}-page`)];
        Object.assign(tab, { href: link(lastVisit(name)), ariaCurrent: name === page ? "page" : null });
        if (section.hidden === (name !== page)) continue;
        if (name !== page) scrolled[name] = section.scrollTop;
        section.hidden = name !== page;
        section.scrollTop = scrolled[name] ?? 0;
      }
    },
  );
  watch(
    () => [collection.value],
    (known) => {
      const images = Object.values(known?.images ?? {}).reduce((sum, count) => sum + count, 0);
      say("totals", known && `${counted(images, "image")} · ${counted(known.classes.length, "class", "classes")}`);
    },
  );
}

function showNotices() {
  byId("new-link").onchange = async ({ target }) => moveTo(target.value);
  byId("failure").lastChild.onclick = () => update({ notice: null });
  watch(
    () => [state.tasks, state.notice, state.connection, collection.error],
    (tasks, notice, connection, error) => {
      say("working", tasks.at(-1)?.text);
      say("success", !notice?.isFailure && notice?.text);
      byId("failure").hidden = !notice?.isFailure;
      byId("failure").firstChild.textContent = notice?.text;
      byId("connection").hidden = say("connection-text", CONNECTION[connection] ?? error?.message).hidden;
      byId("new-link").hidden = connection === "open";
    },
  );
}

function takeFiles() {
  const picker = byId("file");
  for (const each of document.querySelectorAll(".choose")) each.onclick = () => picker.click();
  picker.onchange = () => addFiles([...picker.files]).finally(() => (picker.value = ""));
  addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && addFiles([...clipboardData.files]));
  addEventListener("dragstart", (event) => event.preventDefault()); // or a thumbnail would arrive as a photo
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") addFiles([...event.dataTransfer.files]);
    });
  }
}

export function showFrame() {
  showPages();
  showNotices();
  takeFiles();
}
