// What makes a page handier. All of its content can be read without this.
"use strict";

const MOST_COLUMNS_ON_PAPER = 11, COLUMNS_IN_A_PART = 6, PIXELS_PER_INCH = 120;
const NUMBER = /^[−+-]?\d{1,3}(,\d{3})*(\.\d+)?$|^[−+-]?\d+(\.\d+)?(e[−+-]?\d+)?$/;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Reading a table

function textOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  const text = [...node.childNodes].map(textOf).join("");
  if (node.tagName === "SUB") return `_${text}`;
  return node.tagName === "SMALL" && node.previousSibling ? ` (${text.trim()})` : text;
}

function cellText(cell) {
  return textOf(cell).replace(/\s+/g, " ").replaceAll(") (", "; ").trim();
}

// The header as one row, and then the other rows, all of one length.
function grid(table, rows = [...table.tBodies].flatMap(body => [...body.rows])) {
  const spread = (row, repeats) =>
    [...row.cells].flatMap(cell => Array.from({ length: cell.colSpan }, (_, n) => (n && !repeats ? "" : cellText(cell))));
  const levels = [...table.tHead.rows].map(row => spread(row, true));
  const header = levels[0].map((_, column) => levels.map(level => level[column]).filter(Boolean).join(": "));
  return [header, ...rows.map(row => spread(row, false))];
}

// A spreadsheet must read numbers as numbers, and nothing as a formula.
function forSpreadsheet(text, column) {
  if (column && NUMBER.test(text)) return text.replaceAll("−", "-").replaceAll(",", "");
  return /^[=+@-]/.test(text) && !NUMBER.test(text) ? `'${text}` : text;
}

function delimited(rows, separator) {
  const quoted = text => (text.includes(separator) || text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text);
  return rows.map(row => row.map(forSpreadsheet).map(quoted).join(separator) + "\n").join("");
}

function plainTable([header, ...rows]) {
  const line = (row, tag) => element("tr", {}, ...row.map(text => element(tag, {}, text)));
  const body = element("tbody", {});
  rows.forEach(row => body.append(line(row, "td")));
  return element("table", {}, element("thead", {}, line(header, "th")), body);
}

function clipboardForms(rows) {
  return {
    "text/plain": delimited(rows, "\t"),
    "text/html": plainTable(rows.map(row => row.map(forSpreadsheet))).outerHTML,
  };
}

// Taking figures and tables away

function button(label, action) {
  return element("button", { type: "button", onclick: action }, label);
}

function save(name, content) {
  const href = URL.createObjectURL(new Blob(content));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// The panels and the key, each at its place in a journal's double column.
function wholeFigure(images) {
  const boxes = images.map(image => ["data-left", "data-top", "width", "height"].map(name => +image.getAttribute(name)));
  const [width, height] = [0, 1].map(axis => Math.max(...boxes.map(box => box[axis] + box[axis + 2])));
  const parts = images.map((image, n) => {
    const svg = new TextDecoder().decode(Uint8Array.from(atob(image.src.split(",")[1]), byte => byte.charCodeAt()));
    const [x, y, across, down] = boxes[n];
    return svg.replace(/width="[^"]*" height="[^"]*"/, `x="${x}" y="${y}" width="${across}" height="${down}"`);
  });
  const size = `width="${width / PIXELS_PER_INCH}in" height="${height / PIXELS_PER_INCH}in" viewBox="0 0 ${width} ${height}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size}>${parts.join("")}</svg>`;
}

async function copy(table, pressed) {
  const forms = Object.entries(clipboardForms(grid(table))).map(([type, text]) => [type, new Blob([text], { type })]);
  const written = navigator.clipboard?.write([new ClipboardItem(Object.fromEntries(forms))]) ?? Promise.reject();
  pressed.textContent = await written.then(() => "Copied", () => "Select the table to copy it");
  setTimeout(() => (pressed.textContent = "Copy"), 2500);
}

for (const figure of document.querySelectorAll("figure")) {
  const [table, tools] = ["table", ".tools"].map(part => figure.querySelector(part));
  const name = figure.dataset.name;
  if (table) {
    tools.append(
      button("Copy", event => copy(table, event.target)),
      // The mark at the start tells Excel that the text is UTF-8.
      button("Save as CSV", () => save(`${name}.csv`, ["\ufeff", delimited(grid(table), ",")])),
    );
  } else {
    tools.append(button("Save as SVG", () => save(`${name}.svg`, [wholeFigure([...figure.querySelectorAll("img")])])));
  }
}

// Rows that are selected by hand are copied as cleanly as by the button.
document.addEventListener("copy", event => {
  const selection = getSelection();
  const within = selection.rangeCount ? selection.getRangeAt(0).commonAncestorContainer : null;
  if (!within?.matches?.("table, tbody, .scroll") || !within.closest(".tabular")) return;
  const table = within.closest(".tabular").querySelector("table");
  const rows = [...table.querySelectorAll("tbody tr")].filter(row => selection.containsNode(row, true));
  for (const form of Object.entries(clipboardForms(grid(table, rows)))) event.clipboardData.setData(...form);
  event.preventDefault();
});

// Sorting

function sortBy(heading) {
  const table = heading.closest("table"), sign = heading.ariaSort === "ascending" ? -1 : 1;
  const words = new Intl.Collator("en", { numeric: true });
  const keyed = [...table.tBodies[0].rows].map(row => {
    const text = cellText(row.cells[heading.cellIndex]);
    const value = parseFloat(text.replaceAll("−", "-").replaceAll(",", "").replace(/^[<>†‡ ]+/, ""));
    return { row, text, value: heading.matches(".left") ? NaN : value };
  });
  // Cells with no number come last, either way.
  keyed.sort((a, b) => isNaN(a.value) - isNaN(b.value) || sign * (isNaN(a.value) ? words.compare(a.text, b.text) : a.value - b.value));
  table.tBodies[0].replaceChildren();
  keyed.forEach(({ row }) => table.tBodies[0].append(row));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

for (const heading of document.querySelectorAll(".sorts thead tr:last-child th")) {
  heading.append(element("button", { type: "button", onclick: () => sortBy(heading) }, ...heading.childNodes));
}

// Printing: a table that is too wide for paper goes in parts, each with the columns that name the rows.

addEventListener("beforeprint", () => {
  for (const table of document.querySelectorAll(".scroll > table:not(.split, .for-print)")) {
    const headings = [...table.tHead.lastElementChild.cells];
    const names = Math.max(1, headings.findIndex(heading => !heading.matches(".left")));
    if (headings.length <= MOST_COLUMNS_ON_PAPER) continue;
    const rows = grid(table);
    for (let first = names; first < headings.length; first += COLUMNS_IN_A_PART) {
      const part = plainTable(rows.map(row => [...row.slice(0, names), ...row.slice(first, first + COLUMNS_IN_A_PART)]));
      part.className = "numbers for-print";
      table.before(part);
    }
    table.classList.add("split");
  }
});

addEventListener("afterprint", () => {
  document.querySelectorAll(".for-print").forEach(part => part.remove());
  document.querySelectorAll(".split").forEach(table => table.classList.remove("split"));
});

// Navigation

const sections = document.querySelector("nav");

function markSection() {
  const links = [...sections.children];
  const passed = link => document.getElementById(link.hash.slice(1)).getBoundingClientRect().top < 100;
  const atTheEnd = scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 1;
  const current = atTheEnd ? links.at(-1) : links.findLast(passed) ?? links[0];
  if (current.ariaCurrent) return;
  links.forEach(link => (link.ariaCurrent = link === current ? "location" : null));
  sections.scrollLeft = current.offsetLeft - (sections.clientWidth - current.offsetWidth) / 2;
}

addEventListener("scroll", markSection, { passive: true });
markSection();
