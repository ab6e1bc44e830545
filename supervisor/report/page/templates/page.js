// What every page has: a switch between light and dark, and tables that sort. Both outlast a reload.
"use strict";

// A browser may refuse a local file its storage. The page then only forgets on a reload.
function recall(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(`scate ${key}`));
  } catch {
    return null;
  }
}

function remember(storage, key, value) {
  try {
    window[storage].setItem(`scate ${key}`, JSON.stringify(value));
  } catch {}
}

function create(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function offerThemes(button) {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const usual = () => (system.matches ? "dark" : "light");
  let chosen = recall("localStorage", "theme");
  const show = () => {
    root.dataset.theme = chosen ?? usual();
    button.textContent = root.dataset.theme === "dark" ? "Light theme" : "Dark theme";
  };
  button.addEventListener("click", () => {
    const other = root.dataset.theme === "dark" ? "light" : "dark";
    chosen = other === usual() ? null : other;
    remember("localStorage", "theme", chosen);
    show();
  });
  system.addEventListener("change", show);
  button.hidden = false;
  show();
}

// A cell sorts by its data-sort number if it has one, and otherwise by its text.
function sortRows(table, { column, order }) {
  const collator = new Intl.Collator("en", { numeric: true });
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[column];
    return { row, number: Number(cell.dataset.sort ?? 0), text: cell.textContent };
  });
  const sign = order === "ascending" ? 1 : -1;
  keyed.sort((a, b) => (a.number - b.number || collator.compare(a.text, b.text)) * sign);
  table.tBodies[0].append(...keyed.map(({ row }) => row));
  for (const heading of table.tHead.rows[0].cells) {
    heading.ariaSort = heading.cellIndex === column ? order : null;
  }
}

function offerSorting(table, key) {
  const headings = table.tHead.rows[0].cells;
  for (const heading of headings) {
    const button = create("button", { type: "button" }, ...heading.childNodes);
    button.addEventListener("click", () => {
      const order = heading.ariaSort === "ascending" ? "descending" : "ascending";
      sortRows(table, { column: heading.cellIndex, order });
      remember("sessionStorage", key, { column: heading.cellIndex, order });
    });
    heading.append(button);
  }
  const earlier = recall("sessionStorage", key);
  if (earlier?.column < headings.length) sortRows(table, earlier);
}

offerThemes(document.getElementById("theme"));
document.querySelectorAll("table.sortable").forEach((table, number) => {
  offerSorting(table, `${document.title} table ${number}`);
});
