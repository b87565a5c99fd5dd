// Turns the mouse, a finger and the arrow keys into strokes on the photo's grid.

import { byId } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function watchPointing({ hover, stroke, finish, leave }) {
  const frame = byId("frame");
  const grid = byId("overlay");
  let position = { across: 0.5, down: 0.5 };
  let strokeEnd = null;

  const cell = (share, cells) => Math.min(cells - 1, Math.floor(share * cells));
  const point = () => ({ x: cell(position.across, grid.width), y: cell(position.down, grid.height) });

  function moveTo(across, down) {
    const clamp = (share) => Math.max(0, Math.min(1, share));
    position = { across: clamp(across), down: clamp(down) };
    hover(point());
    if (strokeEnd) extend();
  }

  function follow(event) {
    const box = frame.getBoundingClientRect();
    moveTo((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
  }

  function extend() {
    const from = strokeEnd ?? point();
    strokeEnd = point();
    stroke(from, strokeEnd);
  }

  function end(completed) {
    if (strokeEnd) finish(completed ? point() : null);
    strokeEnd = null;
  }

  frame.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    frame.setPointerCapture(event.pointerId);
    follow(event);
    extend();
  };
  frame.onpointermove = (event) => event.isPrimary && follow(event);
  frame.onpointerup = () => end(true);
  frame.onpointercancel = () => end(false);
  frame.onpointerleave = leave;
  frame.onfocus = () => hover(point());
  frame.onblur = () => {
    end(false);
    leave();
  };

  const presses = (event) => event.key === "Enter" || event.key === " ";
  frame.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    const step = event.shiftKey ? 0.05 : 0.01;
    if (arrow) moveTo(position.across + arrow[0] * step, position.down + arrow[1] * step);
    else if (presses(event)) extend();
    else return;
    event.preventDefault();
  };
  frame.onkeyup = (event) => presses(event) && end(true);
}
