// Draws the node map and the tables from the page's data. Only one page of rows is ever in the document, and
// whatever came from the cluster goes in as text.
"use strict";

const { nodes, tables } = JSON.parse(document.getElementById("data").textContent);
const PAGE_ROWS = 15;
const MOMENTS = ["before", "after"];
const naturally = new Intl.Collator("en", { numeric: true }).compare;
const number = new Intl.NumberFormat("en", { maximumFractionDigits: 1 }).format;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A node's requested share of a resource, or null where it offers none.
function share(resource, moment, node) {
  const mark = nodes.marks[node];
  const serves = moment === "before" ? mark !== "new" : mark === "" || mark === "new";
  return serves && resource.allocatable[node] ? resource[moment][node] / resource.allocatable[node] : null;
}

const percent = (value) => (value === null ? "–" : `${Math.round(value * 100)}%`);
const change = (resource, node) => MOMENTS.map((moment) => percent(share(resource, moment, node))).join(" → ");

function bar(value, moment) {
  const filled = element("span");
  filled.style.width = `${Math.min(value ?? 0, 1) * 100}%`;
  return element("span", { className: `bar ${moment}` }, filled);
}

// Each column has a title, `value(row)` to sort and filter by, and perhaps `cell(row)` to draw it.
function pagedTable(card, columns, rows) {
  let shown = rows;
  let start = 0;
  const body = element("tbody");
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const position = element("span", { className: "quiet", role: "status" });
  const turner = (label, step) => element("button", { onclick: () => draw(start + step) }, label);
  const [previous, next] = [turner("Previous", -PAGE_ROWS), turner("Next", PAGE_ROWS)];
  const text = (value) => (typeof value === "number" ? number(value) : value);

  function draw(first) {
    start = first;
    const page = shown.slice(start, start + PAGE_ROWS);
    const cell = (column, row) => (column.cell ? column.cell(row) : element("td", {}, text(column.value(row))));
    body.replaceChildren(...page.map((row) => element("tr", {}, ...columns.map((column) => cell(column, row)))));
    position.textContent = page.length ? `${number(start + 1)}–${number(start + page.length)} of ${number(shown.length)}` : "none";
    previous.disabled = start === 0;
    next.disabled = start + PAGE_ROWS >= shown.length;
  }

  filter.oninput = () => {
    const wanted = filter.value.trim().toLowerCase();
    const searched = columns.filter((column) => !column.cell);
    const matches = (row) => searched.some((column) => String(column.value(row)).toLowerCase().includes(wanted));
    shown = wanted ? rows.filter(matches) : rows;
    draw(0);
  };

  const heads = columns.map((column) => {
    const head = element("th", {}, element("button", {}, column.title));
    head.onclick = () => {
      const isNumeric = typeof column.value(rows[0]) === "number";
      const rises = head.ariaSort ? head.ariaSort === "descending" : !isNumeric;
      const compare = isNumeric ? (left, right) => left - right : naturally;
      rows.sort((left, right) => compare(column.value(left), column.value(right)) * (rises ? 1 : -1));
      for (const each of heads) each.ariaSort = each !== head ? null : rises ? "ascending" : "descending";
      filter.oninput();
    };
    return head;
  });

  if (rows.length > PAGE_ROWS) card.append(element("div", { className: "controls" }, filter, position, previous, next));
  card.append(element("div", { className: "scrolls" }, element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body)));
  draw(0);
}

function nodeTable() {
  const use = (resource) => ({
    title: resource.name,
    value: (node) => share(resource, "after", node) ?? -1,
    cell(node) {
      const bars = MOMENTS.map((moment) => bar(share(resource, moment, node), moment));
      return element("td", { className: "use" }, ...(resource.allocatable[node] ? [change(resource, node), ...bars] : []));
    },
  });
  const columns = [
    { title: "Node", value: (node) => nodes.names[node] },
    { title: "Zone", value: (node) => nodes.zones[nodes.zone[node]] },
    ...(nodes.marks.some(Boolean) ? [{ title: "Change", value: (node) => nodes.marks[node] }] : []),
    ...nodes.resources.map(use),
  ];
  const moved = nodes.names.map((_, node) => {
    const steps = nodes.resources.map((each) => Math.abs((share(each, "after", node) ?? 0) - (share(each, "before", node) ?? 0)));
    return Math.max(...steps) + Boolean(nodes.marks[node]);
  });
  pagedTable(document.getElementById("node-table"), columns, [...nodes.names.keys()].sort((left, right) => moved[right] - moved[left]));
}

const tip = document.getElementById("tip");

function showTip(event, node) {
  tip.hidden = node === undefined;
  if (tip.hidden) return;
  const offered = nodes.resources.filter((resource) => resource.allocatable[node]);
  tip.textContent = [`${nodes.names[node]} ${nodes.marks[node]}`, ...offered.map((each) => `${each.name}: ${change(each, node)}`)].join("\n");
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8), 0)}px`;
  tip.style.top = `${Math.max(Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8), 0)}px`;
}

function paint(canvas, members, resource, moment, pitch, width) {
  const across = Math.max(Math.floor(width / pitch), 1);
  const height = Math.ceil(members.length / across) * pitch;
  const side = pitch - (pitch > 12 ? 3 : 1);
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  const colours = getComputedStyle(document.documentElement);
  const [low, high, outline] = ["--low", "--high", "--before"].map((name) => colours.getPropertyValue(name));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.strokeStyle = outline;
  const corner = (place) => [(place % across) * pitch, Math.floor(place / across) * pitch];
  const values = members.map((node) => share(resource, moment, node));
  // The shade is the high colour laid over the low one.
  for (const colour of [low, high]) {
    pen.fillStyle = colour;
    values.forEach((value, place) => {
      const [x, y] = corner(place);
      pen.globalAlpha = colour === low ? 1 : Math.min(value, 1);
      if (value !== null) pen.fillRect(x, y, side, side);
      else if (colour === low) pen.strokeRect(x + 0.5, y + 0.5, side - 1, side - 1);
    });
  }
  canvas.onpointermove = (event) => {
    const column = Math.floor(event.offsetX / pitch);
    showTip(event, column < across ? members[Math.floor(event.offsetY / pitch) * across + column] : undefined);
  };
  canvas.onpointerleave = (event) => showTip(event, undefined);
}

// A square for each node that offers the resource, in the same place before and after.
function nodeMap(resource) {
  const map = document.getElementById("map");
  map.replaceChildren(...["Before", "After"].map((title) => element("b", {}, title)));
  const width = Math.floor(map.firstChild.getBoundingClientRect().width);
  const offering = [...nodes.names.keys()].filter((node) => resource.allocatable[node]);
  const fullness = (node) => share(resource, "before", node) ?? -1;
  offering.sort((left, right) => fullness(right) - fullness(left));
  const pitch = Math.max(3, Math.min(30, Math.floor(Math.sqrt((width * 420) / offering.length))));
  nodes.zones.forEach((zone, code) => {
    const members = offering.filter((node) => nodes.zone[node] === code);
    if (!members.length) return;
    map.append(element("div", { className: "zone quiet" }, zone));
    for (const moment of MOMENTS) {
      const canvas = element("canvas", { role: "img", ariaLabel: `${resource.name} ${moment}, by node in ${zone}` });
      paint(canvas, members, resource, moment, pitch, width);
      map.append(canvas);
    }
  });
}

let chosen = nodes.resources[0];
const choices = nodes.resources.map((resource) => element("button", { onclick: () => choose(resource) }, resource.name));

function choose(resource) {
  chosen = resource;
  choices.forEach((button, index) => (button.ariaPressed = String(nodes.resources[index] === resource)));
  nodeMap(resource);
}

nodeTable();
for (const card of document.querySelectorAll("[data-table]")) {
  const { header, values, rows } = tables[card.dataset.table];
  pagedTable(card, header.map((title, index) => ({ title, value: (row) => values[row[index]] })), rows);
}
document.getElementById("choices").append(...choices);
choose(chosen);
addEventListener("resize", () => choose(chosen));
matchMedia("(prefers-color-scheme: dark)").onchange = () => choose(chosen);
