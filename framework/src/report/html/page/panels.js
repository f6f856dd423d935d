// The text around the timeline, and the controls. Text only ever enters the page as text nodes.
const byId = (id) => document.getElementById(id);
const MOST_LISTED = 200;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const timeline = new Timeline(byId("timeline"), byId("scroller"), (from, to) => {
  byId("window").textContent = `${formatTime(to - from)} shown`;
});

function linkTo(slice, text) {
  if (slice === null) return text;
  const onclick = () => {
    select(slice);
    timeline.reveal(slice);
  };
  return element("a", { href: `#${slice}`, onclick }, text);
}

function linkList(heading, links, other) {
  if (links.length === 0) return [];
  const items = links.slice(0, MOST_LISTED).map((link) =>
    element("li", {}, linkTo(other(link), titleOf(other(link))), element("span", { className: "faint" }, ` (${link.through})`)));
  if (links.length > MOST_LISTED) items.push(element("li", {}, `and ${links.length - MOST_LISTED} more`));
  return [element("h3", {}, heading), element("ul", {}, ...items)];
}

function describe(slice, links) {
  const [detail, place, source] = ["detail", "place", "source"].map((column) => data.texts[data[column][slice]]);
  const facts = [`Takes ${formatTime(data.length[slice])}, from ${formatTime(data.start[slice])}.`];
  if (changed.has(slice)) facts.push("This differs from the baseline.");
  if (waits.has(slice)) facts.push("The host waits here.");
  if (critical.has(slice)) facts.push("On the critical path.");
  else if (data.slack[slice] >= 0) facts.push(`Slack: ${formatTime(data.slack[slice])}.`);
  return [
    element("h3", {}, titleOf(slice)),
    element("p", {}, facts.join(" ")),
    ...(place ? [element("p", {}, `Called${place}`)] : []),
    ...(source ? [element("pre", { className: "source" }, source)] : []),
    ...linkList("Follows", links.filter((link) => link.to === slice), (link) => link.from),
    ...linkList("Leads to", links.filter((link) => link.from === slice), (link) => link.to),
    element("pre", { className: "faint" }, detail),
  ];
}

function select(slice) {
  const links = [];
  for (let at = 0; at < data.links.length; at += 3) {
    if (data.links[at] !== slice && data.links[at + 1] !== slice) continue;
    links.push({ from: data.links[at], to: data.links[at + 1], through: data.texts[data.links[at + 2]] });
  }
  timeline.selected = slice;
  timeline.links = links.slice(0, MOST_LISTED);
  timeline.draw();
  const hint = "Click the timeline or a finding. Scroll to zoom, and drag to move.";
  byId("selection").replaceChildren(...(slice === null ? [element("p", { className: "faint" }, hint)] : describe(slice, links)));
}

// Each line keeps its indent when it wraps.
function lines(text) {
  return element("pre", {}, ...text.split("\n").map((line) => {
    const indent = Math.min(2, line.length - line.trimStart().length);
    return element("div", { style: `margin-left: ${indent}ch` }, line.trimStart());
  }));
}

function addRemarks(section, remarks, none) {
  for (const { title, text, slice } of remarks) section.append(element("h3", {}, linkTo(slice, title)), lines(text));
  if (remarks.length === 0) section.append(element("p", { className: "faint" }, none));
}

// One remark for each section of the structure, linked to the first change that has a place.
function bySection(changes) {
  return [...new Set(changes.map((change) => change.title))].map((title) => {
    const group = changes.filter((change) => change.title === title);
    const slice = group.find((change) => change.slice !== null)?.slice ?? null;
    return { title: title[0].toUpperCase() + title.slice(1), text: group.map((change) => change.text).join("\n"), slice };
  });
}

function addChanges({ structure, figures, caveats, compared }) {
  const section = byId("changes");
  section.hidden = false;
  section.firstChild.textContent = `What changed since ${data.runs[1].name}`;
  section.append(element("ul", { className: "faint" }, ...caveats.map((text) => element("li", {}, text))));
  const row = (tag, cells) => element("tr", { className: cells.at(-1) === "regressed" ? "regressed" : "" },
    ...cells.map((cell) => element(tag, {}, cell)));
  const table = (shown) => element("table", {}, row("th", ["Figure", "Before", "Now", "Change", "Verdict"]),
    ...shown.map((cells) => row("td", cells)));
  const unchanged = figures.filter((cells) => cells.at(-1) === "unchanged");
  if (unchanged.length < figures.length) section.append(table(figures.filter((cells) => cells.at(-1) !== "unchanged")));
  if (unchanged.length > 0) section.append(element("details", {}, element("summary", {}, `${unchanged.length} unchanged`), table(unchanged)));
  if (compared) addRemarks(section, bySection(structure), "The structure is the same.");
}

function addVerdict({ verdict, causes, findings }) {
  const items = causes.slice(0, MOST_LISTED).map(({ title, slice }) => element("li", {}, linkTo(slice, title)));
  byId("verdict").hidden = false;
  byId("verdict").append(element("ul", {}, ...items), element("pre", {}, verdict));
  byId("findings").hidden = findings.length === 0;
}

function profileTable({ title, rows }) {
  const cell = (className, text, properties = {}) => element("td", { className, ...properties }, text);
  const tableRows = rows.map(([line, text, share, percent, stalls], at) =>
    element("tr", { className: at > 0 && line > rows[at - 1][0] + 1 ? "after-gap" : "" },
      cell("share", percent, { style: `--share: ${100 * share}%` }), cell("faint", line || ""), cell("code", text), cell("faint", stalls)));
  return element("table", { className: "profile" }, element("caption", {}, title), ...tableRows);
}

function addKernels(kernels) {
  byId("kernels").hidden = kernels.length === 0;
  byId("kernels").append(...kernels.map(({ name, facts, tables }, at) =>
    element("details", { open: at === 0 }, element("summary", {}, name),
      ...facts.map(([label, value]) => element("p", {}, element("span", { className: "faint" }, `${label} `), value)),
      ...tables.map(profileTable))));
}

function fillPanels() {
  const [run] = data.runs;
  byId("title").textContent = run.name;
  for (const [name, value] of run.facts) byId("facts").append(element("dt", {}, name), element("dd", {}, value));
  for (const { name, caveats } of data.runs) {
    for (const text of caveats) byId("caveats").append(element("li", {}, data.runs.length > 1 ? `${name}: ${text}` : text));
  }
  for (const { name, fill } of [...TYPES.slice(FIRST_GPU_TYPE), WAIT, OVERLAP, ...(changed.size > 0 ? [CHANGED] : [])]) {
    byId("legend").append(element("i", { style: `background: ${fill}` }), name);
  }
  addRemarks(byId("findings"), run.findings, "None.");
  if (run.verdict) addVerdict(run);
  addKernels(run.kernels);
  if (data.changes) addChanges(data.changes);
}

function findNext(text) {
  const matches = data.texts.map((other) => other.toLowerCase().includes(text.toLowerCase()));
  const count = data.title.length;
  for (let step = 1; step <= count; ++step) {
    const slice = ((timeline.selected ?? -1) + step) % count;
    if (!matches[data.title[slice]]) continue;
    select(slice);
    timeline.reveal(slice);
    return;
  }
  select(null);
  byId("selection").replaceChildren(element("p", {}, `No name has "${text}" in it.`));
}

function connectControls() {
  const canvas = timeline.canvas;
  const place = (event) => {
    const box = canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };
  let dragged = 0;
  canvas.onpointerdown = () => { dragged = 0; };
  canvas.onpointermove = (event) => {
    if (event.buttons !== 1) {
      const slice = timeline.sliceAt(...place(event));
      canvas.title = slice === null ? "" : `${titleOf(slice)}: ${formatTime(data.length[slice])}`;
      return;
    }
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    timeline.scroller.scrollTop -= event.movementY;
    timeline.pan(-event.movementX / timeline.scale);
  };
  canvas.onclick = (event) => {
    if (dragged < 4) select(timeline.sliceAt(...place(event)));
  };
  canvas.addEventListener("wheel", (event) => {
    const [x] = place(event);
    if (x < LABELS) return; // Over the labels, the wheel scrolls the rows.
    event.preventDefault();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) timeline.pan(event.deltaX / timeline.scale);
    else timeline.zoom(Math.exp(-event.deltaY / 300), timeline.time(x));
  }, { passive: false });

  const keys = {
    "+": () => timeline.zoom(2),
    "-": () => timeline.zoom(0.5),
    ArrowLeft: () => timeline.pan((timeline.from - timeline.to) / 5),
    ArrowRight: () => timeline.pan((timeline.to - timeline.from) / 5),
    Escape: () => select(null),
  };
  canvas.onkeydown = (event) => keys[event.key]?.();
  byId("zoom-in").onclick = keys["+"];
  byId("zoom-out").onclick = keys["-"];
  byId("fit").onclick = () => timeline.fit();
  byId("critical").disabled = critical.size === 0;
  byId("critical").onchange = (event) => {
    timeline.focusCritical = event.target.checked;
    timeline.draw();
  };
  byId("search").onkeydown = (event) => {
    if (event.key === "Enter") findNext(event.target.value);
  };
}

fillPanels();
connectControls();
timeline.fit();
// A link to a finding can be passed on.
const linked = /^#\d+$/.test(location.hash) ? Number(location.hash.slice(1)) : Infinity;
select(linked < data.start.length ? linked : null);
if (timeline.selected !== null) timeline.reveal(linked);
