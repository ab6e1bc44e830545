// A run's page shows the overview or one target, which is built only when it is opened.

const PYTHON = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')/,
    /\b(?<keyword>and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield|None|True|False)\b/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

// `holders` have one piece of code between them, since a string may run over several lines.
function colour(holders) {
  const text = holders.map((each) => each.textContent).join("\n");
  const isOneBlock = holders.length === 1;
  let line = 0;
  let done = 0;
  const add = (piece, kind) => {
    for (const [index, part] of (isOneBlock ? [piece] : piece.split("\n")).entries()) {
      if (index) line += 1;
      const span = kind && Object.assign(document.createElement("span"), { className: kind });
      span?.append(part);
      holders[line].append(span ?? part);
    }
  };
  for (const each of holders) each.replaceChildren();
  for (const match of text.matchAll(PYTHON)) {
    add(text.slice(done, match.index));
    add(match[0], Object.keys(match.groups).find((name) => match.groups[name]));
    done = match.index + match[0].length;
  }
  if (holders.length) add(text.slice(done));
}

function offerFilter(input, table) {
  input.hidden = false;
  input.addEventListener("input", () => {
    const query = input.value.trim().toLowerCase();
    for (const row of table.tBodies[0].rows) {
      row.hidden = !row.cells[0].textContent.toLowerCase().includes(query);
    }
  });
}

function followAddress(overview, detail) {
  let left = null;
  const show = () => {
    const stored = document.getElementById(location.hash.slice(1));
    const isTarget = stored?.localName === "noscript";
    overview.hidden = isTarget;
    // scate escaped this markup as it did the rest of the page.
    detail.innerHTML = isTarget ? stored.textContent : "";
    if (isTarget) {
      colour([...detail.querySelectorAll(".source code")]);
      detail.querySelector("h1").focus({ preventScroll: true });
      scrollTo(0, 0);
    } else if (left) {
      left.link.focus({ preventScroll: true });
      scrollTo(0, left.top);
    }
  };
  overview.addEventListener("click", ({ target }) => {
    if (target.closest("a")) left = { link: target.closest("a"), top: scrollY };
  });
  history.scrollRestoration = "manual";
  addEventListener("hashchange", show);
  addEventListener("DOMContentLoaded", show);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && overview.hidden) location.hash = "";
  });
}

const filter = document.getElementById("filter");
if (filter) offerFilter(filter, document.getElementById("targets"));
followAddress(document.getElementById("overview"), document.getElementById("detail"));
addEventListener("toggle", ({ target }) => {
  for (const block of target.querySelectorAll(":scope > pre.python")) colour([block]);
}, true);
