// Makes elements and the tooltip. Strings only ever become text nodes, never markup.

const find = (selector) => document.querySelector(selector);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const svgLine = (style, x1, y1, x2, y2) => svg("line", { class: style, x1, y1, x2, y2 });
const svgBox = (style, x, y, width, height) => svg("rect", { class: style, x, y, width, height });
const svgText = (text, x, y, anchor = "middle") =>
  svg("text", { x, y, "text-anchor": anchor, "dominant-baseline": "central" }, text);

// Each row maps the headings to its cells.
function tableOf(rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  const body = html("tbody", {}, rows.map((row) => line("td", Object.values(row))));
  return html("table", {}, html("thead", {}, line("th", Object.keys(rows[0]))), body);
}

// `facts` maps names to values; a null value is left out.
function showTooltip(event, facts) {
  const tooltip = find("#tooltip");
  const known = Object.entries(facts).filter(([, value]) => value !== null);
  tooltip.replaceChildren(
    ...known.flatMap(([name, value]) => [html("span", {}, name), html("b", {}, value)]),
  );
  tooltip.hidden = false;

  const gap = 14;
  const place = (pointer, size, room) =>
    `${Math.max(0, pointer + gap + size < room ? pointer + gap : pointer - gap - size)}px`;
  tooltip.style.left = tooltip.style.top = "0"; // Near an edge it would be measured squeezed.
  const { offsetWidth, offsetHeight } = tooltip;
  tooltip.style.left = place(event.clientX, offsetWidth, document.documentElement.clientWidth);
  tooltip.style.top = place(event.clientY, offsetHeight, window.innerHeight);
}

function hideTooltip() {
  find("#tooltip").hidden = true;
}

function withTooltip(element, factsAt) {
  element.addEventListener("pointermove", (event) => showTooltip(event, factsAt(event)));
  element.addEventListener("pointerleave", hideTooltip);
  return element;
}
