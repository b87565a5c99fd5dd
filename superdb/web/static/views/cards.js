// A photo, or a region of one, as a picture to click.

import { address } from "../model/api.js";
import { element } from "./dom.js";

export function card([path, query], onclick, content, ...below) {
  const picture = element("img", { alt: "", loading: "lazy", src: address(path, query) });
  return element("div", { className: "card" }, element("button", { className: "opener", onclick }, picture, ...content), ...below);
}
