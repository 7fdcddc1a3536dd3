"use strict";
// Everything from a trial is untrusted. It reaches the page only as text nodes, through `make`.

const STATES = {
  pass: "Passed the hidden tests",
  fail: "Failed the hidden tests",
  scored: "Scored",
  unscored: "No score",
  error: "Error: not graded",
  void: "Void: not graded",
};
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const MASK = /\[(key|home|home \d+)\]/;
const byId = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

async function unpack(index) {
  // A click can come before the end of the file has been read.
  if (document.readyState === "loading") {
    await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  }
  const packed = atob(byId(`task-${index}`).content.textContent);
  const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function drawChangedFile(text) {
  let inHunk = false;
  const [first, ...lines] = text.replace(/\n$/, "").split("\n");
  const draw = (line) => {
    const kind = { "+": "added", "-": "removed", "@": "meta" }[line[0]] ?? "same";
    inHunk ||= line.startsWith("@@");
    return make("span", inHunk ? kind : "meta", `${line}\n`);
  };
  if (!first.startsWith("diff --git ")) {
    inHunk = true; // what follows a cut
    return make("div", "", [first, ...lines].map(draw));
  }
  // Receipts sort first, and would push the two arms' code out of step.
  const isReceipt = /^diff --git a\/\..*receipt/.test(first);
  return fold("", !isReceipt, first.replace(/^diff --git a\/(.*) b\/\1$/, "$1"), lines.map(draw));
}

const drawPatch = (text) => text.split(/^(?=diff --git )/m).map(drawChangedFile);

function drawText([head, cut, tail], className = "", lines = (text) => text) {
  const note = cut && make("span", "cut", `Cut here: ${cut.toLocaleString("en")} bytes.`);
  return make("pre", className, head && lines(head), note, tail && lines(tail));
}

function fold(className, open, summary, ...content) {
  const details = make("details", className, make("summary", "", summary), ...content);
  details.open = open;
  return details;
}

const who = (step) => make("b", "", step.by_subagent && "Subagent · ", step.title);
const stepClass = (step) =>
  `step ${step.kind}${step.failed ? " failed" : ""}${step.by_subagent ? " inner" : ""}`;

const BLOCKS = {
  note: (block) => make("p", "remark", block.title),
  diff: (block) => drawText(block.text, "diff", drawPatch),
  file: (block) => fold("file", !block.folded, make("b", "", block.title), drawText(block.text)),
  list: (block) =>
    make("div", "list", make("b", "", block.title), make("ul", "", block.items.map(listItem))),
  said: (step) => make("div", stepClass(step), who(step), drawText(step.text, "prose")),
  ran(step) {
    const [line] = step.text[0].split("\n", 1);
    const first = make("code", "", line.replace("/bin/bash -lc ", "").slice(0, 200));
    const result = step.output?.some(Boolean)
      ? drawText(step.output, "output")
      : make("p", "remark", step.output ? "No output." : "No result is shown.");
    const summary = [who(step), step.failed && make("em", "", "failed"), first];
    const remark = step.remark && make("p", "remark", step.remark);
    return fold(stepClass(step), step.failed, summary, drawText(step.text), result, remark);
  },
  rule(finding, trial) {
    const links = evidenceFor(trial, finding).map(([tab, words]) => {
      const link = make("button", "link", words);
      Object.assign(link.dataset, { evidence: finding.rule, tab });
      return link;
    });
    const heading = make("p", "", make("b", "", `${finding.title}: `), ruleTitle(finding.rule));
    const reason = make("p", "remark", finding.reason);
    return make("div", `finding ${finding.state}`, heading, reason, links);
  },
};
const listItem = (text) => make("li", "", text);
const ruleTitle = (rule) => byId("rule-titles").children[rule].textContent;
const cites = (block, rule) => block.cites?.[rule] !== undefined;
const findingOf = (trial, rule) => trial?.tabs.rules?.find((block) => cites(block, rule));

/** Those of a finding's links whose step or line the page has. */
const evidenceFor = (trial, finding) =>
  finding.links.filter(([tab]) => trial.tabs[tab].some((block) => cites(block, finding.rule)));

/** With the step, line or finding marked that is the evidence for the rule, if one is given. */
function drawBlock(block, trial, rule) {
  const element = BLOCKS[block.kind](block, trial);
  if (!cites(block, rule)) return element;
  const lines = element.querySelectorAll("summary, span");
  const cited = block.kind === "diff" ? lines[block.cites[rule]] : element;
  cited.classList.add("cited");
  cited.closest("details")?.setAttribute("open", "");
  return element;
}

function drawTrial(trial, tab, rule) {
  if (!trial) return [make("p", "remark", "No trial of this arm has ended on this task.")];
  const facts = trial.facts.map(([name, value]) =>
    make("div", "", make("dt", "", name), make("dd", "", value)),
  );
  return [
    make("p", "state", make("i", trial.state), STATES[trial.state]),
    make("dl", "facts", facts),
    trial.findings.length ? make("ul", "findings", trial.findings.map(listItem)) : "",
    make("div", "blocks", trial.tabs[tab].map((block) => drawBlock(block, trial, rule))),
  ];
}

/** Returns the function that opens a row's cell at one of its trials, or at a rule's evidence. */
function setUpViewer(control) {
  const viewer = byId("viewer");
  const tabs = [...viewer.querySelectorAll("[role=tab]")];
  const panes = [...viewer.querySelectorAll(".pane")].map((element) => ({
    element,
    arm: element.querySelector(".arm"),
    repeat: element.querySelector(".repeat"),
    outcome: element.querySelector(".outcome"),
    content: element.querySelector(".content"),
  }));
  let arms = [];
  let tab = tabs[0];
  let rule; // whose evidence is marked
  let openings = 0;
  const trialIn = (pane) => arms[pane.arm.selectedIndex]?.[pane.repeat.selectedIndex];

  function draw(pane) {
    const trial = trialIn(pane);
    const finding = findingOf(trial, rule);
    pane.outcome.textContent = finding ? `Rule ${finding.title.toLowerCase()}` : "";
    pane.content.replaceChildren(...drawTrial(trial, tab.dataset.tab, rule));
    pane.element.scrollTop = 0;
    const cited = pane.content.querySelector(".cited");
    if (cited) {
      const top = cited.getBoundingClientRect().top - pane.element.getBoundingClientRect().top;
      pane.element.scrollTop = top - pane.element.clientHeight / 3;
    }
    byId("masked").hidden = !MASK.test(byId("panes").textContent);
  }

  function choose(pane, arm, position) {
    const options = arms[arm].map(({ repeat, state }) => new Option(`#${repeat}: ${state}`));
    pane.arm.selectedIndex = arm;
    pane.repeat.replaceChildren(...options);
    pane.repeat.selectedIndex = Math.max(Math.min(position, options.length - 1), 0);
    pane.repeat.hidden = !options.length;
    draw(pane);
  }

  function select(chosen) {
    tab = chosen;
    for (const each of tabs) {
      each.setAttribute("aria-selected", each === tab);
      each.tabIndex = each === tab ? 0 : -1;
    }
    byId("panes").setAttribute("aria-labelledby", tab.id);
    if (viewer.open) tab.scrollIntoView({ block: "nearest" });
    panes.forEach(draw);
  }

  tabs.forEach((each, index) => {
    each.onclick = () => select(each);
    each.onkeydown = (event) => {
      const step = ARROWS[event.key]?.[1];
      if (!step) return;
      event.preventDefault();
      select(tabs.at((index + step) % tabs.length));
      tab.focus();
    };
  });
  for (const pane of panes) {
    pane.arm.onchange = () => choose(pane, pane.arm.selectedIndex, pane.repeat.selectedIndex);
    pane.repeat.onchange = () => draw(pane);
    pane.content.onclick = ({ target }) => {
      if (!target.dataset.evidence) return;
      if (rule !== Number(target.dataset.evidence)) byId("trail").hidden = true;
      rule = Number(target.dataset.evidence);
      select(byId(`tab-${target.dataset.tab}`));
      pane.element.focus({ preventScroll: true });
    };
  }
  // The trail speaks of the first pane's trial, and would be untrue of another.
  panes[0].element.onchange = () => (byId("trail").hidden = true);
  byId("close").onclick = () => viewer.close();
  select(tab);

  function showEvidence(place) {
    const trial = trialIn(panes[0]);
    const finding = findingOf(trial, rule);
    const arm = panes[0].arm.selectedOptions[0].text;
    byId("trail-rule").textContent = `Broken: ${ruleTitle(rule)}`;
    byId("trail-reason").textContent = finding.reason;
    byId("trail-place").textContent = `${place}, ${arm}`;
    const [[name] = ["rules"]] = evidenceFor(trial, finding);
    select(byId(`tab-${name}`));
  }

  return async (row, arm, position, trail) => {
    const task = row.querySelector("span").textContent;
    const opening = ++openings;
    try {
      const unpacked = await unpack(row.sectionRowIndex);
      if (opening !== openings) return; // a later click has overtaken it
      arms = unpacked;
    } catch {
      byId("shown").value = `${task} cannot be opened: the file is damaged, or the browser too old.`;
      return;
    }
    const other = trail?.other ?? (arm === control ? (arm + 1) % arms.length : control);
    const wasOpen = viewer.open;
    rule = trail?.rule;
    byId("trail").hidden = !trail;
    byId("task").textContent = task;
    choose(panes[0], arm, position);
    if (panes[1]) choose(panes[1], other, other === arm ? Number(position === 0) : position);
    if (!wasOpen) viewer.showModal();
    byId("panes").scrollLeft = 0;
    if (trail) showEvidence(trail.place);
    if (!wasOpen) tab.focus();
  };
}

/** A click on a rule opens the trials that broke it, in turn: the arm's, and then the control's. */
function setUpRules(grid, open) {
  let trials = [];
  let rule;
  let at = 0;

  function brokeIt(arms, others) {
    const found = [];
    for (const mark of grid.querySelectorAll(`[data-broke~="${rule}"]`)) {
      const arm = mark.closest("td").cellIndex - 1;
      if (arms.includes(arm)) found.push({ mark, arm, other: others[0] });
    }
    return found;
  }

  function go(index) {
    at = (index + trials.length) % trials.length;
    const { mark, arm, other } = trials[at];
    const position = [...mark.parentElement.children].indexOf(mark);
    const ofArm = trials.filter((trial) => trial.arm === arm);
    const place = `${ofArm.indexOf(trials[at]) + 1} of ${ofArm.length}`;
    open(mark.closest("tr"), arm, position, { rule, other, place });
  }

  function follow({ target }) {
    const link = target.closest("[data-rule]");
    if (!link) return;
    const arms = link.dataset.arms.split(" ").map(Number);
    const controls = link.dataset.controls.split(" ").map(Number);
    rule = Number(link.dataset.rule);
    trials = [...brokeIt(arms, controls), ...brokeIt(controls, arms)];
    byId("previous").hidden = byId("next").hidden = trials.length < 2;
    go(0);
  }

  addEventListener("click", (event) => {
    const isSelecting = event.target.matches("mark") && !getSelection().isCollapsed;
    if (!isSelecting) follow(event);
  });
  addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key) || !event.target.dataset.rule) return;
    event.preventDefault();
    follow(event);
  });
  byId("previous").onclick = () => go(at - 1);
  byId("next").onclick = () => go(at + 1);
}

function setUpGrid(grid) {
  const rows = [...grid.tBodies[0].rows];
  const open = setUpViewer((grid.querySelector("[data-control]")?.cellIndex ?? 1) - 1);
  setUpRules(grid, open);
  let visible = rows;
  let current;

  // The whole grid is one stop for the Tab key.
  function rest(button) {
    if (!button) return;
    if (current) current.tabIndex = -1;
    (current = button).tabIndex = 0;
  }

  function filter() {
    const [text, kind] = [byId("search").value.trim().toLowerCase(), byId("kind").value];
    for (const row of rows) {
      const isNamed = row.cells[0].textContent.toLowerCase().includes(text);
      row.hidden = !(isNamed && row.dataset.kinds.includes(kind));
    }
    visible = rows.filter((row) => !row.hidden);
    const count = `${visible.length} of ${rows.length} tasks`;
    const terms = [kind && byId("kind").selectedOptions[0].text, text && `"${text}"`];
    const printed = `The grid is filtered to ${count}: ${terms.filter(Boolean).join(", ")}.`;
    byId("shown").value = text || kind ? count : "";
    byId("filtered").textContent = text || kind ? printed : "";
    rest(visible[0]?.querySelector("button"));
  }

  grid.onclick = (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    rest(button);
    const position = [...button.children].indexOf(event.target);
    open(button.closest("tr"), button.parentElement.cellIndex - 1, Math.max(position, 0));
  };
  grid.onkeydown = (event) => {
    const cell = event.target.closest("td");
    if (!cell || !ARROWS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, across] = ARROWS[event.key];
    const row = visible[visible.indexOf(cell.parentElement) + down];
    rest(row?.cells[cell.cellIndex + across]?.querySelector("button"));
    current.focus();
  };
  byId("search").oninput = byId("kind").onchange = filter;
  filter();
}

if (byId("grid")) setUpGrid(byId("grid"));
