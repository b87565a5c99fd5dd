// Mouse, trackpad, pen, fingers and arrow keys on the stage.

import { closePolygon } from "../model/editing.js";
import { openPhoto } from "../model/resources.js";
import { state, update } from "../model/state.js";
import { clamp, pan, toImage, view, zoom } from "../model/view.js";
import { byId } from "../views/dom.js";
import { snap, tools } from "./tools.js";

const CLICK_SLOP = 6; // a press that moves further is a drag
const PEN_ERASER = 32;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const stage = byId("stage");
const pointers = new Map(); // those that are down, with where each was last seen
let gesture = null; // the tool at work, and how far it has moved
let hasPen = false;
let isSpaceDown = false;

function onStage(event) {
  const { left, top } = stage.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

const closeOwnPolygon = () => state.tool === "polygon" && closePolygon();

function cancel() {
  if (gesture?.tool.release) update({ sketch: null });
  gesture = null;
}

function toolFor(event) {
  if (event.buttons & PEN_ERASER) return tools.eraser;
  // Once a pen is in use, a touch is a hand at rest, or one that moves the photo.
  const onlyMoves = event.button !== 0 || isSpaceDown || (hasPen && event.pointerType === "touch");
  return onlyMoves ? tools.move : tools[state.tool];
}

// Tools throw to refuse. As promises, those refusals reach the notices.
async function press(event) {
  hasPen ||= event.pointerType === "pen";
  if (!view() || (gesture?.isPen && event.pointerType === "touch")) return;
  event.preventDefault();
  stage.focus({ preventScroll: true, focusVisible: false });
  stage.setPointerCapture(event.pointerId);
  if (event.pointerType === "pen") pointers.clear();
  pointers.set(event.pointerId, onStage(event));
  cancel();
  if (pointers.size > 1) return;
  gesture = { tool: toolFor(event), moved: 0, isPen: event.pointerType === "pen" };
  gesture.tool.press?.(toImage(onStage(event)));
}

function spread() {
  const [one, other = one] = pointers.values();
  return { centre: [(one[0] + other[0]) / 2, (one[1] + other[1]) / 2], width: Math.hypot(one[0] - other[0], one[1] - other[1]) };
}

function move(event) {
  if (!view()) return;
  if (event.pointerType !== "touch") update({ cursor: snap(toImage(onStage(event)), { polygon: 2, brush: state.brushSize, eraser: state.brushSize }[state.tool] ?? 1) });
  if (!pointers.has(event.pointerId)) return;
  const before = spread();
  pointers.set(event.pointerId, onStage(event));
  const { centre, width } = spread();
  const shift = [centre[0] - before.centre[0], centre[1] - before.centre[1]];
  if (gesture) gesture.moved += Math.hypot(...shift);
  if (gesture?.tool.move) {
    for (const each of [...event.getCoalescedEvents(), event]) gesture.tool.move(toImage(onStage(each)));
  } else if (!gesture || gesture.moved > CLICK_SLOP || !gesture.tool.click) {
    pan(...shift);
    if (width && before.width) zoom(width / before.width, centre);
  }
}

async function release(event) {
  if (!pointers.delete(event.pointerId)) return;
  if (event.type === "pointercancel" || !view()) return cancel();
  const { tool, moved } = gesture ?? {};
  gesture = null;
  await (tool?.release?.() ?? (moved <= CLICK_SLOP && tool.click?.(toImage(onStage(event)))));
}

// A wheel zooms, as on a map. So does a trackpad's pinch, which comes as a wheel with Ctrl.
function wheel(event) {
  event.preventDefault();
  if (!view()) return;
  const unit = event.deltaMode ? 30 : 1;
  const [across, down] = [event.deltaX * unit, event.deltaY * unit];
  if (!event.ctrlKey && (event.shiftKey || Math.abs(across) > Math.abs(down))) pan(-across, -down);
  else zoom(2 ** clamp(-down / (event.ctrlKey ? 70 : 250), -0.5, 0.5), onStage(event));
}

function moveCursor([across, down], isFast) {
  const { x, y, scale } = view();
  const { width, height } = openPhoto();
  const distance = Math.ceil((isFast ? 30 : 2) / scale);
  const from = state.cursor ?? [x, y];
  const to = snap([clamp(from[0] + across * distance, 0, width - 1), clamp(from[1] + down * distance, 0, height - 1)], 1);
  const isOffStage = Math.abs(to[0] - x) * scale > state.stage.width / 2 || Math.abs(to[1] - y) * scale > state.stage.height / 2;
  if (isOffStage) pan((from[0] - to[0]) * scale, (from[1] - to[1]) * scale);
  update({ cursor: Object.assign(to, { isKeyboard: true }) });
  gesture?.tool.move?.(to);
}

async function key(event) {
  if (!view() || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key in ARROWS || event.key === " ") event.preventDefault();
  if (event.key in ARROWS) moveCursor(ARROWS[event.key], event.shiftKey);
  if (event.key !== "Enter" || event.repeat) return;
  if (!state.cursor?.isKeyboard) return closeOwnPolygon();
  const tool = tools[state.tool];
  gesture = { tool };
  await (tool.press ?? tool.click)?.([...state.cursor]);
}

async function keyUp(event) {
  if (event.key !== "Enter" || pointers.size) return;
  const tool = gesture?.tool;
  gesture = null;
  await tool?.release?.();
}

function holdSpace(isDown) {
  isSpaceDown = isDown;
  stage.classList.toggle("moving", isDown);
}

export function watchPointers() {
  Object.assign(stage, { onpointerdown: press, onpointermove: move, onpointerup: release, onpointercancel: release, onkeydown: key, onkeyup: keyUp });
  stage.onpointerleave = () => update({ cursor: null });
  stage.ondblclick = closeOwnPolygon;
  stage.oncontextmenu = (event) => event.preventDefault();
  stage.addEventListener("wheel", wheel, { passive: false });
  addEventListener("keydown", (event) => event.key === " " && holdSpace(true));
  addEventListener("keyup", (event) => event.key === " " && holdSpace(false));
  addEventListener("blur", () => holdSpace(false));
}
