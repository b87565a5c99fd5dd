// A stored image, or a region of one, as a button.

import { address } from "./api.js";
import { element, nameTag } from "./dom.js";

export function card({ image, box }, title, detail, onclick) {
  const picture = element("img", { alt: "", loading: "lazy", src: address("images/thumbnail", { image, box }) });
  return element("button", { className: "card", onclick }, picture, nameTag(title), nameTag(detail, "quiet"));
}
