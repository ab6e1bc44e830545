// A run's page shows one view at a time: the overview, a target or a search. The address names it.
// A target stays as text in its <noscript> until it is needed, so that 500 of them load quickly.

const MOST_RESULTS = 30;
const overview = document.getElementById("overview");
const detail = document.getElementById("detail");
const searchBox = document.getElementById("search");
const filterBox = document.getElementById("filter");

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
      holders[line].append(kind ? create("span", { className: kind }, part) : part);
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

function offerCopying(block) {
  const button = create("button", { type: "button", className: "copy", ariaLive: "polite" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(block);
    const isCopied = await navigator.clipboard?.writeText(block.textContent).then(() => true, () => false);
    button.textContent = isCopied ? "Copied" : "Selected";
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  block.after(button);
}

function filterTargets() {
  const query = filterBox.value.trim().toLowerCase();
  for (const row of document.getElementById("targets").tBodies[0].rows) {
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(query);
  }
}

// scate escaped this markup as it did the rest of the page.
function buildTarget(stored) {
  return create("template", { innerHTML: stored.textContent }).content;
}

// Yields a function for each result, since only the first few are worth building.
function* findAll(query) {
  const words = query.toLowerCase().split(/\s+/);
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  const link = (id, text) => create("a", { href: `#${id}` }, text);
  const tag = (text) => create("span", { className: "tag" }, text);
  for (const { id, dataset } of overview.querySelectorAll("[data-names]")) {
    const title = dataset.names.split("\n")[0];
    if (matches(dataset.names)) yield () => create("li", {}, link(id, title), " ", tag(dataset.kind));
  }
  for (const stored of document.querySelectorAll("noscript[data-label]")) {
    const { label, tests } = stored.dataset;
    if (matches(label)) yield () => create("li", {}, link(stored.id, label), " ", tag("target"));
    let rows = null;
    for (const [index, test] of tests.split("\n").entries()) {
      if (!test || !matches(test)) continue;
      yield () => {
        rows ??= buildTarget(stored).querySelectorAll(".test");
        const home = create("p", { className: "hint" }, "For ", link(stored.id, label));
        return create("li", {}, ...rows[index].childNodes, home);
      };
    }
  }
}

function buildSearch(query) {
  const found = [...findAll(query)];
  const rows = found.slice(0, MOST_RESULTS).map((build) => build());
  const cut = found.length > rows.length ? ` These are the first ${rows.length}: add a word for others.` : "";
  const status = `Tests, bugs and targets with all of those words in their names: ${found.length}.${cut}`;
  return [
    create("p", {}, create("a", { href: "#" }, "← Overview")),
    create("h1", {}, `Search for “${query}”`),
    create("p", { className: "hint", role: "status" }, status),
    rows.length ? create("ul", { className: "card list rows" }, ...rows) : "",
  ];
}

function readAddress() {
  const id = location.hash.slice(1);
  const query = new URLSearchParams(id).get("search")?.trim();
  const stored = document.getElementById(id.match(/^target-\d+/)?.[0]);
  return { id, query, stored, view: query ? "search" : (stored?.id ?? "overview") };
}

// A reader's place is what is open, how far each thing is scrolled, and where the focus is.
function listParts() {
  const root = overview.hidden ? detail : overview;
  const selectors = ["details", ".long, .scroll", "a, summary, button, input, [tabindex]"];
  return selectors.map((selector) => [...root.querySelectorAll(selector)]);
}

function notePlace() {
  const [folds, panes, stops] = listParts();
  return {
    open: folds.map((each) => Number(each.open)),
    panes: panes.map((each) => [each.scrollLeft, each.scrollTop]),
    focus: stops.indexOf(document.activeElement),
    top: scrollY,
  };
}

function restorePlace(place, mayFocus) {
  const [folds, panes, stops] = listParts();
  folds.forEach((each, index) => (each.open = place.open[index] ?? each.open));
  panes.forEach((each, index) => each.scrollTo(...(place.panes[index] ?? [0, 0])));
  if (mayFocus) stops[place.focus]?.focus({ preventScroll: true });
  scrollTo(0, place.top);
}

function reveal(element) {
  for (let each = element; each; each = each.parentElement) {
    if (each.localName === "details") each.open = true;
  }
  const isLine = element.closest(".source");
  element.scrollIntoView({ block: isLine ? "center" : "start" });
  const stop = element.querySelector(":scope > summary") ?? Object.assign(element, { tabIndex: -1 });
  stop.focus({ preventScroll: true });
}

function showView({ query, stored, view }) {
  overview.hidden = view !== "overview";
  detail.replaceChildren(...(query ? buildSearch(query) : stored ? [buildTarget(stored)] : []));
  colour([...detail.querySelectorAll(".source code")]);
  if (searchBox.value.trim() !== (query ?? "")) searchBox.value = query ?? "";
}

// Places are kept by the entry of the browser's history, and by the view for a new entry.
function followAddress() {
  const key = `${document.title} places`;
  const places = recall("sessionStorage", key) ?? {};
  let here = null;

  const leave = () => {
    if (here) places[here.entry] = places[here.view] = notePlace();
    remember("sessionStorage", key, { ...places, filter: filterBox?.value });
  };
  const arrive = () => {
    const address = readAddress();
    const isTyping = document.activeElement === searchBox;
    if (address.query || address.view !== here?.view) showView(address);
    const element = address.id !== address.view && document.getElementById(address.id);
    document.querySelector(".linked")?.classList.remove("linked");
    if (element) element.classList.add("linked");
    const exact = places[history.state];
    const last = here && !address.query ? places[address.view] : null;
    if (exact ?? last) restorePlace(exact ?? last, !isTyping);
    if (!exact && element) reveal(element);
    if (!exact && !element && (overview.hidden || !last)) {
      scrollTo(0, 0);
      if (!isTyping) detail.querySelector("h1")?.focus({ preventScroll: true });
    }
    if (!history.state) history.replaceState(`entry ${Math.random()}`, "");
    here = { entry: history.state, view: address.view };
  };
  const go = (hash, move = "pushState") => {
    leave();
    history[move](null, "", hash);
    arrive();
  };

  if (filterBox && history.state) {
    filterBox.value = places.filter ?? "";
    filterTargets();
  }
  history.scrollRestoration = "manual";
  addEventListener("pagehide", leave);
  addEventListener("popstate", () => {
    leave();
    arrive();
  });
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.getAttribute("href"));
  });
  addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape" && overview.hidden && !(target === searchBox && target.value)) go("#");
  });
  searchBox.addEventListener("input", () => {
    const hash = searchBox.value.trim() && new URLSearchParams({ search: searchBox.value });
    if (hash || here.view === "search") go(`#${hash}`, here.view === "search" ? "replaceState" : "pushState");
  });
  searchBox.hidden = false;
  arrive();
}

overview.querySelectorAll(".copyable > pre").forEach(offerCopying);
if (filterBox) {
  filterBox.hidden = false;
  filterBox.addEventListener("input", filterTargets);
}
addEventListener("toggle", ({ target }) => {
  if (target.matches(".finding")) target.querySelectorAll("pre.python").forEach((each) => colour([each]));
}, true);
addEventListener("DOMContentLoaded", followAddress);
