// What every page has: a switch between light and dark, and tables that sort.
"use strict";

function offerThemes(button) {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const other = () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : system.matches;
    return isDark ? "light" : "dark";
  };
  const label = () => (button.textContent = `Switch to ${other()}`);
  button.addEventListener("click", () => {
    root.dataset.theme = other();
    label();
  });
  system.addEventListener("change", label);
  button.hidden = false;
  label();
}

// A cell sorts by its data-sort number if it has one, and otherwise by its text.
function sortBy(heading) {
  const table = heading.closest("table");
  const rising = heading.getAttribute("aria-sort") !== "ascending";
  const collator = new Intl.Collator("en", { numeric: true });
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, number: Number(cell.dataset.sort ?? 0), text: cell.textContent };
  });
  keyed.sort((a, b) => (a.number - b.number || collator.compare(a.text, b.text)) * (rising ? 1 : -1));
  table.tBodies[0].append(...keyed.map(({ row }) => row));
  for (const each of heading.parentElement.cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
}

offerThemes(document.getElementById("theme"));
for (const heading of document.querySelectorAll("table.sortable > thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(heading));
  heading.append(button);
}
